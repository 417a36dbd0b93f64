"""Reads the part of lavaan's model syntax that describes a covariance structure."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ....core.errors import ScorpanError

REGRESSION, LOADING, COVARIANCE = "~", "=~", "~~"
OPERATORS = (REGRESSION, LOADING, COVARIANCE)

_MOST_CHARACTERS = 20_000
MOST_TERMS = 500

# Every character starts exactly one kind of token, and nothing here backtracks far.
_TOKEN = re.compile(
    r"""
      (?P<blank>[^\S\n]+|[#!][^\n]*)
    | (?P<end>[\n;])
    | `(?P<quoted>[^`\n]*)` | "(?P<double_quoted>[^"\n]*)"
    | (?P<unsupported>:=|==|<~|~\*~|[|<>`"])
    | (?P<sign>=~|~~|[~+*])
    | (?P<word>(?:\de\+\d|(?!=~|:=|==)[^\n;\#!`"|<>~+*])+)
    """,
    re.VERBOSE,
)


class Term(NamedTuple):
    """`value` fixes the parameter, NaN frees it, and terms that share a `label` are equal."""

    left: str
    operator: str
    right: str
    value: float | None = None
    label: str = ""


class _Token(NamedTuple):
    kind: str
    text: str


def refusal(problem: str) -> ScorpanError:
    return ScorpanError(f"SEM_MODEL {problem}.")


def parse(text: str) -> list[Term]:
    """The terms of a model. Intercepts are left out, since every mean is free."""
    if len(text) > _MOST_CHARACTERS:
        raise refusal(f"is longer than {_MOST_CHARACTERS:,} characters; shorten it")
    terms: list[Term] = []
    for statement in _statements(text):
        for term in _terms(statement):
            terms.append(term)
            if len(terms) > MOST_TERMS:
                raise refusal(f"has more than {MOST_TERMS} terms; simplify it")
    if not terms:
        raise refusal("has no statement; write one such as 'target ~ slope + ndvi'")
    return terms


def _statements(text: str) -> list[list[_Token]]:
    lines: list[list[_Token]] = [[]]
    for match in _TOKEN.finditer(text.replace("\r", "\n")):
        kind = str(match.lastgroup)
        found = match[kind].strip()
        if kind == "unsupported":
            raise refusal(
                f"holds '{found}', which is not supported; use ~, =~ and ~~, and put a name with "
                "such signs between backticks"
            )
        if kind == "end":
            lines.append([])
        elif kind != "blank":
            lines[-1].append(_Token(found if kind == "sign" else kind, found))
    statements: list[list[_Token]] = []
    for line in filter(None, lines):
        if statements and (line[0].kind == "+" or statements[-1][-1].kind in ("+", *OPERATORS)):
            statements[-1] += line
        else:
            statements.append(line)
    return statements


def _terms(statement: list[_Token]) -> Iterator[Term]:
    shown = " ".join(token.text for token in statement)[:80]
    malformed = refusal(f"cannot be read at '{shown}'; write it like 'y ~ a + 0.5*b'")
    places = [place for place, token in enumerate(statement) if token.kind in OPERATORS]
    if len(places) != 1:
        raise malformed
    operator = statement[places[0]].kind
    lefts = _split(statement[: places[0]], "+")
    rights = [_split(part, "*") for part in _split(statement[places[0] + 1 :], "+")]
    if any(len(part) != 1 for parts in (lefts, *rights) for part in parts):
        raise malformed
    if any(left.kind == "*" for (left,) in lefts):
        raise malformed
    for *modifiers, (right,) in rights:
        value, label = _modifier([token.text for (token,) in modifiers], shown)
        if operator == REGRESSION and right == ("word", "1"):
            if modifiers:
                raise refusal(f"restricts an intercept at '{shown}'; remove that term")
            continue
        for (left,) in lefts:
            yield Term(left.text, operator, right.text, value, label)


def _split(tokens: list[_Token], sign: str) -> list[list[_Token]]:
    parts: list[list[_Token]] = [[]]
    for token in tokens:
        if token.kind == sign:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _modifier(words: list[str], shown: str) -> tuple[float | None, str]:
    value, label = None, ""
    for word in words:
        if word == "NA":
            value = math.nan
        elif re.fullmatch(r"-?([0-9]{1,9}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9])?", word):
            value = float(word)
        elif re.fullmatch(r"[^\W\d][\w.]*", word):
            label = word
        elif not word.startswith("start("):
            raise refusal(f"has '{word[:40]}' before a * at '{shown}'; use a number, NA or a label")
    return value, label
