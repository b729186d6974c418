"""Imported ahead of need by the process that the workbench's are forked from."""

from transformations.workbench import answering, comparing, profiling

__all__ = ["answering", "comparing", "profiling"]
