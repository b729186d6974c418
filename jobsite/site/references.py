"""The pages of the manual that are made from the code. `make docs` writes them."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core.management import CommandParser, get_commands, load_command_class

from jobsite.core import variables
from jobsite.site import cli
from jobsite.site.startup.django_setup import load_django
from transformations.pipelines import reference as stages
from transformations.spl.reference import function_tables

SETTINGS_HEAD = """\
# Settings

Jobsite is set up through environment variables, which it reads when it starts. None is required, and an empty one
counts as unset. Lists are separated by commas, and 0 days means for ever.
`make docs` writes this page from the code.
"""
COMMANDS_HEAD = """\
# Commands

In a clone, `jobsite` is in `.venv/bin`. [Settings](settings.md) are environment variables. `make docs` writes this page
from the code.
"""


def pages(folder: Path) -> dict[Path, str]:
    """What each page should hold. The SPL page is prose as far as its function tables."""
    tables = function_tables()
    spl_prose = (folder / "spl.md").read_text().partition(tables.splitlines(keepends=True)[0])[0]
    return {
        folder / "commands.md": "\n".join([COMMANDS_HEAD, *_commands(), *_manage_commands()]),
        folder / "settings.md": "\n".join([SETTINGS_HEAD, *_settings()]),
        folder / "spl.md": spl_prose + tables,
        folder / "stages.md": stages.page(),
    }


def _settings() -> Iterator[str]:
    for title, section in variables.SECTIONS.items():
        yield f"## {title}\n\n| Variable | Default | Means |\n|---|---|---|"
        yield from (f"| `{each.prefix}{each.name}` | {_default(each)} | {each.meaning} |" for each in section)
        yield ""


def _default(variable: variables.Variable) -> str:
    if variable.described or isinstance(variable.default, int):
        return variable.described or str(variable.default)
    return f"`{variable.default}`" if variable.default else "None"


def _commands() -> Iterator[str]:
    [commands] = [action for action in cli.parser()._actions if isinstance(action, argparse._SubParsersAction)]
    for command in commands.choices.values():
        yield from _section(command)


def _manage_commands() -> Iterator[str]:
    for name, app in sorted(get_commands().items()):
        if app in settings.SUBJECTS:
            command = load_command_class(app, name)
            # A parser of its own leaves out the options that Django gives to every command.
            parser = CommandParser(prog=f"jobsite manage {name}", description=command.help)
            command.add_arguments(parser)
            yield from _section(parser)


def _section(command: argparse.ArgumentParser) -> Iterator[str]:
    yield f"## {command.prog}\n\n{command.description} {command.epilog or ''}".rstrip() + "\n"
    if arguments := [action for action in command._actions if action.dest != "help"]:
        yield "| Argument | Means |\n|---|---|"
        yield from (f"| `{_spelling(action)}` | {str(action.help) % vars(action)} |" for action in arguments)
        yield ""


def _spelling(action: argparse.Action) -> str:
    value = str(action.metavar or action.dest.upper())
    forms: dict[object, str] = {0: "", "?": f"[{value}]", "+": f"{value}…"}
    return " ".join([*action.option_strings, forms.get(action.nargs, value)]).strip()


if __name__ == "__main__":
    load_django()
    for page, content in pages(Path("docs/reference")).items():
        page.write_text(content)
