"""Starting and stopping a site: its home, its private database and its parts."""

OLDEST_POSTGRES = 14


class CannotStart(Exception):
    """Something that the operator has to put right. The command shows it as one line."""
