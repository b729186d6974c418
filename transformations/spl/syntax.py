"""A rule's text to its syntax tree."""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from jobsite.core.faults import did_you_mean

from .errors import RuleError, rule_error

LONGEST_RULE = 128 * 1024
DEEPEST_NESTING = 100
KEYWORDS = (
    *("and", "or", "not", "in", "is", "like", "between", "case", "when", "then", "else", "end", "as"),
    *("null", "true", "false", "current_date", "current_timestamp"),
)

GRAMMAR = r"""
start: (_statement (";" _statement)* ";"?)?
_statement: let | pipeline
let: _LET NAME "=" pipeline
pipeline: (STAR | DATASET) ("|" instruction)* | ("|" instruction)+

instruction: WHERE options_none condition targets_none
           | EXTEND options_none assignments targets_none
           | INSTRUCTION options arguments targets
options_none: -> options
targets_none: -> targets
condition: expression -> arguments
assignments: assignment ("," assignment)* -> arguments
assignment: _field "=" expression
options: option*
option: OPTION ["=" (STRING | SIGNED)]
arguments: (_argument ("," _argument)*)?
_argument: _field | STRING | renaming
renaming: _field "=" _field
targets: (_AS _field ("," _field)*)?
_field: NAME | QUOTED

?expression: conjunction | conjunction (OR conjunction)+ -> logic
?conjunction: negation | negation (AND negation)+ -> logic
?negation: predicate | NOT negation -> unary
?predicate: text
          | text (EQUALS | LESS | GREATER | COMPARE) text -> binary
          | text [NOT] BETWEEN text AND text -> between
          | text [NOT] IN "(" _expressions ")" -> among
          | text [NOT] LIKE text [_ESCAPE text] -> like
          | predicate IS [NOT] NULL -> is_null
?text: sum | sum (CONCAT sum)+ -> concatenation
?sum: product | sum (PLUS | MINUS) product -> binary
?product: signed | product (STAR | SLASH | PERCENT) signed -> binary
?signed: postfix | MINUS signed -> unary
?postfix: atom | postfix BRACKET _expressions? "]" -> subscript
?atom: (STRING | NUMBER | NULL | BOOLEAN) -> literal
     | _field -> field
     | CLOCK -> call
     | NAME "(" (_parameter ("," _parameter)*)? ")" -> call
     | NAME "(" expression _AS type ")" -> cast
     | CASE [expression] branch+ [_ELSE expression] _END -> case
     | "(" expression ")"
     | "(" expression ("," expression)+ ")" -> names
_expressions: expression ("," expression)*
_parameter: expression | function
function: expression ARROW expression
branch: _WHEN expression _THEN expression
type: NAME ("(" type ("," type)* ")" | "<" type ("," type)* ">")?

_LET: /\.let\b/i
WHERE.2: /where\b/i
EXTEND.2: /extend\b/i
INSTRUCTION: /[A-Za-z_]\w*(-\w+)*/
OPTION: /-[A-Za-z_]\w*(-\w+)*/
DATASET: /\$\w+/
NAME: /__tag__:[A-Za-z0-9_]+|[A-Za-z_][A-Za-z0-9_]*/
QUOTED: /("[^"]*")+/
STRING: /('[^']*')+/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
SIGNED: /-?[0-9]+/
OR.2: /or\b/i
AND.2: /and\b/i
NOT.2: /not\b/i
IN.2: /in\b/i
IS.2: /is\b/i
LIKE.2: /like\b/i
BETWEEN.2: /between\b/i
CASE.2: /case\b/i
NULL.2: /null\b/i
BOOLEAN.2: /(true|false)\b/i
CLOCK.2: /current_(date|timestamp)\b/i
_ESCAPE: /escape\b/i
_WHEN.2: /when\b/i
_THEN.2: /then\b/i
_ELSE.2: /else\b/i
_END.2: /end\b/i
_AS.2: /as\b/i
COMPARE: /!=|<>|<=|>=/
EQUALS: "="
LESS: "<"
GREATER: ">"
CONCAT: "||"
ARROW: "->"
PLUS: "+"
MINUS: "-"
STAR: "*"
SLASH: "/"
PERCENT: "%"
BRACKET: "["
COMMENT.3: /--[^\n]*|\/\*[\s\S]*?\*\//
%ignore COMMENT
%ignore /\s+/
"""

_WORD = re.compile(r"\w+|\S|")
_HINTS = {"'": "Close the string with `'`.", '"': 'Close the field name with `"`.'}


@cache
def _parser(instructions: tuple[str, ...]) -> Lark:
    def check_instruction(token: Token) -> Token:
        # Done while reading, as what follows an unknown instruction rarely fits the grammar.
        name = token.lower()
        if name in ("stats", "sort", "limit", "lookup", "join"):
            raise rule_error(token, f"`{name}` is not available: a rule sees one row at a time.")
        if name not in instructions:
            raise rule_error(token, "There is no such instruction.", did_you_mean(name, instructions))
        return token

    return Lark(GRAMMAR, parser="lalr", lexer_callbacks={"INSTRUCTION": check_instruction})


def check_text(text: str) -> None:
    if surrogate := re.search("[\ud800-\udfff]", text):
        raise error_at(text[: surrogate.start()], surrogate.start(), "This is not valid Unicode.")
    if len(text) > LONGEST_RULE or len(text.encode()) > LONGEST_RULE:
        raise RuleError(f"A rule may have at most {LONGEST_RULE // 1024} KB.", 1, 1, "")


def parse(text: str, instructions: tuple[str, ...]) -> Tree:
    check_text(text)
    try:
        tree = _parser(instructions).parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise error_at(text, error.token.start_pos or 0, "The rule ends too early after this.") from None
        raise error_at(text, error.pos_in_stream or 0, "This is not expected here.") from None
    _check_depth(tree)
    return tree


def error_at(text: str, position: int, reason: str, hint: str | None = None) -> RuleError:
    word = next(_WORD.finditer(text, position))[0]
    if not hint and text.count(word, position) % 2:
        hint = _HINTS.get(word)
    if not hint and word.lower() in KEYWORDS:
        hint = f'If it is a field, write `"{word}"`.'
    return RuleError(reason, text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position), word, hint)


def _check_depth(tree: Tree) -> None:
    level = [tree]
    for _ in range(DEEPEST_NESTING):
        level = [child for parent in level for child in parent.children if isinstance(child, Tree)]
    if level:
        raise rule_error(first_token(level[0]), f"A rule may nest at most {DEEPEST_NESTING} levels deep.")


def first_token(node: Tree | Token) -> Token:
    while isinstance(node, Tree):
        node = next(child for child in node.children if child is not None)
    return node


def unquote(token: Token) -> str:
    """The text of a string, or the name of a field."""
    if token.type in ("STRING", "QUOTED"):
        return token[1:-1].replace(token[0] * 2, token[0])
    if token.lower() in KEYWORDS:
        raise rule_error(token, "This word belongs to the language.", f'If it is a field, write `"{token}"`.')
    return str(token)
