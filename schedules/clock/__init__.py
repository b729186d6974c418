"""The clock: it starts what is due, and notices what has been lost. Any number may run."""

from schedules.clock.loop import serve

__all__ = ["serve"]
