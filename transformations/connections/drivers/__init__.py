"""Talking to what a connection points at. This runs in a job's process, so it imports no Django."""

from jobsite.core.faults import Invalid

CONNECT_SECONDS = 10


class Unreachable(Invalid):
    """The server gave no answer or let nobody in, which says nothing about the pipeline that asked."""


class NoSuchTable(Invalid):
    """Another job may yet create it."""
