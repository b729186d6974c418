"""The commands that work on a site through its API. They import no Django, so that they start at once."""


class CommandFailed(Exception):
    """The command shows it as one line."""

    exit_code = 1
