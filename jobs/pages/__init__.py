"""The pages of jobs and their runs."""
