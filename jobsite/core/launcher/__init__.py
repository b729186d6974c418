"""Starts all user code: confined, watched, and leaving nothing behind.

A client connects to a fork server. The server hands the connection to a keeper that it forked ahead of need,
and the keeper hands the launch to a child that is waiting too. The child confines itself and becomes the job.
A job that is slow to start can be started ahead: it then waits on a shelf, and its keeper with it.
"""

from .client import Launcher, Process
from .folders import remove_tree
from .landlock import can_confine
from .launch import Exit, Launch, LaunchError
from .linux import hide_process
from .masks import Masker
from .shelf import Shelf, Taken, Waiting
from .surroundings import readable_roots, search_path

__all__ = [
    "Exit",
    "Launch",
    "LaunchError",
    "Launcher",
    "Masker",
    "Process",
    "Shelf",
    "Taken",
    "Waiting",
    "can_confine",
    "hide_process",
    "readable_roots",
    "remove_tree",
    "search_path",
]
