"""Schedules: a trigger, with a set of datasets to keep current."""
