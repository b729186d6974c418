"""Starting and stopping a site: its home, its private database and its parts."""


class CannotStart(Exception):
    """Something that the operator has to put right. The command shows it as one line."""
