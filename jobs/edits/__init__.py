"""Changing a job: saving, restoring, branching and switching it on, with what that does to its runs."""
