"""How an instruction is defined, and how it reads what was written after its name."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from lark import Token, Tree

from jobsite.core.faults import did_you_mean

from ..budget import Budget, Run
from ..errors import RuleError, Unusable, rule_error
from ..frame import Frame
from ..syntax import first_token, unquote
from ..types import VARCHAR, Type

Step = Callable[[Frame, Run], Frame]  # May change the frame that it is given.
Result = TypeVar("Result")


@dataclass(frozen=True)
class Instruction:
    name: str
    signature: str
    summary: str
    compile: Callable[["Written"], Step]
    reads_unnamed: bool  # Whether it reads fields that the rule does not spell out as names.


INSTRUCTIONS: dict[str, Instruction] = {}


def instruction(
    signature: str, summary: str, reads_unnamed: bool = False
) -> Callable[[Callable[["Written"], Step]], Callable[["Written"], Step]]:
    """Only the options in the signature are allowed: `-a='x'` takes text, `-a=n` an integer, `-a` nothing."""

    def register(compile_step: Callable[["Written"], Step]) -> Callable[["Written"], Step]:
        name = signature.split()[0]
        INSTRUCTIONS[name] = Instruction(name, signature, summary, compile_step, reads_unnamed)
        return compile_step

    return register


class Written:
    """One instruction in a rule. Compiling it brings `types`, the fields that are not text, up to date."""

    def __init__(self, tree: Any, types: dict[str, Type], budget: Budget):
        self.word, options, arguments, targets = tree.children
        self.instruction = INSTRUCTIONS[self.word.lower()]
        self.arguments: list[Any] = arguments.children
        self.targets: list[Token] = targets.children
        self.types, self.budget = types, budget
        self.options: dict[str, Token] = {}
        for option in options.children:
            self._add_option(*option.children)
        if self.targets and " as " not in self.instruction.signature.replace("[", ""):
            raise self.misuse(self.targets[0], "`as` is not expected here.")

    def _add_option(self, word: Token, value: Token | None) -> None:
        allowed = dict(re.findall(r"[ \[](-[\w-]+)(='|=|)", self.instruction.signature))
        name = word.lower()
        if name == "-wildcard-off" and "-wildcard" in allowed and self.instruction.name.startswith("project"):
            return
        if name not in allowed:
            hint = did_you_mean(name, allowed) or f"Write `{self.instruction.signature}`."
            raise rule_error(word, f"`{self.instruction.name}` has no such option.", hint)
        kind, wanted = {"='": ("STRING", "a string"), "=": ("SIGNED", "an integer"), "": (None, "no value")}[
            allowed[name]
        ]
        if kind != (value and value.type):
            raise self.misuse(word, f"This option takes {wanted}.")
        if name in self.options:
            raise rule_error(word, "This option is given twice.")
        self.options[name] = value or word

    def misuse(self, place: Token | Tree, reason: str) -> RuleError:
        return rule_error(first_token(place), reason, f"Write `{self.instruction.signature}`.")

    def text(self, option: str, default: str = "") -> str:
        return unquote(self.options[option]) if option in self.options else default

    def name(self, argument: Token | Tree) -> str:
        if isinstance(argument, Tree) or argument.type == "STRING":
            raise self.misuse(argument, "A field name is expected here.")
        return unquote(argument)

    def source(self, strings: int = 0) -> str:
        """The field to read, which must be followed by this many strings."""
        if len(self.arguments) != strings + 1:
            raise self.misuse(self.word, f"This takes a field{' and a string' * strings}.")
        for argument in self.arguments[1:]:
            if isinstance(argument, Tree) or argument.type != "STRING":
                raise self.misuse(argument, "A string in single quotes is expected here.")
        return self.name(self.arguments[0])

    def no_arguments(self) -> None:
        if self.arguments:
            raise self.misuse(self.arguments[0], "This is not expected here.")

    def is_text(self, name: str) -> bool:
        return name not in self.types

    def set_type(self, name: str, kind: Type) -> None:
        if kind == VARCHAR:
            self.types.pop(name, None)
        else:
            self.types[name] = kind


def checked(token: Token, read: Callable[[str], Result]) -> Result:
    """Read a string as a regex, a path or the like."""
    try:
        return read(unquote(token))
    except Unusable as error:
        raise rule_error(token, str(error)) from None


def distinct(tokens: Iterable[Token]) -> list[str]:
    names: dict[str, None] = {}
    for token in tokens:
        if (name := unquote(token)) in names:
            raise rule_error(token, f"`{name}` is named twice.")
        names[name] = None
    return list(names)
