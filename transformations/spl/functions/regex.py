import re

from ..errors import Unusable
from ..regexes import Regex
from .registry import Family, Kernel

family = Family()


@family.define("regexp_like(s varchar, regex! varchar) -> boolean", "Whether the regex matches anywhere")
def regexp_like(source: str) -> Kernel:
    regex = Regex(source)
    return lambda call, text: regex.matches(text, call.budget)


@family.define(
    "regexp_extract(s varchar, regex! varchar, [group! bigint]) -> varchar",
    "The first match, or a group of it; NULL if there is none",
)
def regexp_extract(source: str, group: int = 0) -> Kernel:
    regex = Regex(source)
    regex.check_group(group)
    return lambda call, text: regex.group(text, group, call.budget)


@family.define(
    "regexp_extract_all(s varchar, regex! varchar, [group! bigint]) -> array(varchar)",
    "Every match, or a group of each",
)
def regexp_extract_all(source: str, group: int = 0) -> Kernel:
    regex = Regex(source)
    regex.check_group(group)
    if not group:
        return lambda call, text: regex.every_match(text, call.budget)
    return lambda call, text: regex.find_all(text, [group], call.budget)[0].lists()


@family.define(
    "regexp_replace(s varchar, regex! varchar, [replacement! varchar]) -> varchar",
    r"Every match replaced, or deleted. `$1`, `\1` and `${name}` are groups; `\$` and `\\` are plain",
)
def regexp_replace(source: str, replacement: str = "") -> Kernel:
    regex = Regex(source)

    def respell(match: re.Match[str]) -> str:
        number, name, plain = match.groups()
        if number is None and name is None:
            return (plain or "$").replace("$", "$$")
        if name is not None and name not in regex.names:
            raise Unusable(f"The regex has no group `{name}`.")
        group = regex.names[name] if name else int(number)
        regex.check_group(group)
        return f"${{{group}}}"

    template = re.sub(r"[\\$]([0-9])|\$\{(\w+)\}|\\([\\$])|\$", respell, replacement)
    return lambda call, text: regex.replace(text, template, call.budget)


@family.define("regexp_split(s varchar, regex! varchar) -> array(varchar)", "The pieces between the matches")
def regexp_split(source: str) -> Kernel:
    regex = Regex(source)
    return lambda call, text: regex.find_all(text, [], call.budget)[0].lists()
