"""Builds: the runs that one firing of a schedule, or one request, makes."""
