"""Timings of a real site with its default settings. `python -m benchmarks` prints them; see docs/benchmarks.md."""
