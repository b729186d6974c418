"""Running a job once for each of its past times."""
