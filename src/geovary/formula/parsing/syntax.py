"""The text of a formula as a tree. Nothing here, or after it, hands that text to Python."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from geovary import limits
from geovary.errors import GeovaryError
from geovary.formula.parsing.functions import FUNCTIONS
from geovary.names import folded, suggestion
from geovary.read.columns import match_column
from geovary.translation import tr

CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "NULL": None, "None": None}
# The kind of node that stands for a covariate's mean over the lags of lags(x, 6).
WINDOW = "window"
# A column of one of these names comes first.
_NUMBERS = {"pi": math.pi, "Inf": math.inf}

_NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))[\w.]*")
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?(?![\w.]))"
    rf"|(?P<name>{_NAME.pattern})"
    r"|(?P<quoted>`(?:[^`\\]|\\.)*`)"
    r"""|(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|(?P<symbol>%in%|%%|%/%|\*\*|\|\||[<>=!]=|[-+*/:^~|&!<>=(),（）～＋，])",
    re.DOTALL,
)
_SYNONYMS = {"**": "^", "（": "(", "）": ")", "～": "~", "＋": "+", "，": ","}
# R's order of precedence.
_BINDING = {
    "|": 1,
    "||": 1,
    "&": 2,
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "%%": 7,
    "%/%": 7,
    "%in%": 7,
    ":": 8,
    "^": 10,
    **dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), 4),
}


@dataclass(frozen=True)
class Node:
    """An expression of a formula. Two nodes with the same text are equal.

    kind: "name", "constant", "call", "(", "+" (of any number of operands), "negative", "!", a binary operator,
    or WINDOW.
    value: the column, constant or function. origin: the whole formula, and where in it this node starts.
    """

    text: str
    kind: str = field(compare=False)
    value: Any = field(default=None, compare=False)
    operands: tuple["Node", ...] = field(default=(), compare=False)
    keywords: tuple[tuple[str, "Node"], ...] = field(default=(), compare=False)
    origin: tuple[str, int] = field(default=("", 0), compare=False)
    depth: int = field(default=0, compare=False)

    def __repr__(self) -> str:
        return self.text

    @property
    def label(self) -> str:
        """Its name in results, where a column's own name has no backticks. A window has its covariate's."""
        if self.kind == WINDOW:
            return self.operands[0].label
        return str(self.value).strip() if self.kind == "name" else self.text

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in (*self.operands, *(node for _, node in self.keywords)):
            yield from child.walk()

    def error(self, message: str) -> GeovaryError:
        return _pointing(message, *self.origin)


def quote(name: str) -> str:
    """A column's name as a formula spells it."""
    if _NAME.fullmatch(name) and name not in CONSTANTS and name != ".":
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def literal(value: Any) -> str:
    """An option's value as a formula spells it."""
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(value, tuple):
        return f"c({', '.join(map(literal, value))})"
    return repr(float(value)) if isinstance(value, float) else repr(value)


def parse(text: str, columns: Collection[str]) -> tuple[Node | None, Node]:
    """The two sides of `response ~ terms`, with each column under the table's own name."""
    if len(text) > limits.MAX_FORMULA_LENGTH:
        raise GeovaryError(
            tr(
                "The formula has {count:,} characters, and the limit is {max_formula_length:,}. Compute "
                "long expressions as columns of the table.",
                count=len(text),
                max_formula_length=limits.MAX_FORMULA_LENGTH,
            )
        )
    return _Parser(text, columns).formula()


def require_columns(node: Node, columns: Collection[str]) -> None:
    for leaf in node.walk():
        if leaf.kind == "name" and leaf.value not in columns:
            if leaf.value == ".":
                raise leaf.error(tr("'.' cannot stand for the other columns. Name each covariate."))
            advice = suggestion(leaf.value, columns, "columns")
            raise leaf.error(
                tr("The table has no column {value!r}. {advice}", value=leaf.value, advice=advice)
            )


def _pointing(message: str, text: str, at: int) -> GeovaryError:
    start = max(0, at - 60)
    before, after = (re.sub(r"\s", " ", piece) for piece in (text[start:at], text[at : at + 50]))
    width = sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in before)
    return GeovaryError(f"{message}\n    {before}{after}\n    {' ' * width}^")


class _Token(NamedTuple):
    kind: str
    value: Any
    at: int


def _tokens(text: str, columns: Collection[str]) -> Iterator[_Token]:
    # Names such as "GDP per head" may stand bare, so they are looked for before anything else.
    lower = text.lower()
    bare = {name.strip() for name in columns if name.strip().lower() in lower}
    awkward = sorted((name for name in bare if _may_stand_bare(name)), key=lambda name: (-len(name), name))
    # A model's own table has a column for each lag, named as the formula spells it.
    awkward = [n for n in awkward if not (n.startswith("lag(") and _reads_as_expression(n, columns))]
    at = 0
    while at < len(text):
        if text[at].isspace():
            at += 1
            continue
        if name := next((name for name in awkward if _stands_at(name, text, at)), None):
            if _reads_as_expression(name, columns):
                raise _pointing(
                    tr(
                        "{name!r} is a column, and also an expression in other columns. Write {name2} for "
                        "the column, or space the expression differently.",
                        name=name,
                        name2=quote(name),
                    ),
                    *(text, at),
                )
            yield _Token("quoted", text[at : at + len(name)], at)
            at += len(name)
            continue
        found = _TOKEN.match(text, at)
        if found is None:
            if text[at] in "`'\"":
                raise _pointing(tr("This {text} is never closed.", text=text[at]), text, at)
            raise _pointing(
                tr(
                    "A formula cannot hold {text!r} here. If it is part of a column's name, put the name "
                    "in `backticks`.",
                    text=text[at],
                ),
                *(text, at),
            )
        kind, word = str(found.lastgroup), found.group()
        if kind in ("quoted", "string"):
            word = re.sub(r"\\([\\`'\"])", r"\1", word[1:-1])
        yield _Token(kind, _SYNONYMS.get(word, word) if kind == "symbol" else word, at)
        at = found.end()
    yield _Token("end", None, len(text))


def _may_stand_bare(name: str) -> bool:
    return any(c.isalpha() for c in name) and not _TOKEN.fullmatch(name) and name[0] not in "`'\""


def _stands_at(name: str, text: str, at: int) -> bool:
    end = at + len(name)
    return text[at:end].lower() == name.lower() and not re.match(r"[\w.]", text[end : end + 1])


def _reads_as_expression(name: str, columns: Collection[str]) -> bool:
    try:
        _, node = _Parser(f"~ {name}", ()).formula()
    except GeovaryError:
        return False
    known = {folded(column) for column in columns}
    return all(
        folded(part.value) in known if part.kind == "name" else part.value in FUNCTIONS
        for part in node.walk()
        if part.kind in ("name", "call")
    )


class _Parser:
    def __init__(self, text: str, columns: Collection[str]) -> None:
        self.text, self.columns = text, columns
        self.tokens = list(_tokens(text, columns))
        self.next = 0
        self.nesting = 0

    def formula(self) -> tuple[Node | None, Node]:
        if not any(token[:2] == ("symbol", "~") for token in self.tokens):
            raise GeovaryError(
                tr("The formula {text!r} has no '~'. Write it as 'response ~ terms'.", text=self.text[:80])
            )
        response = None if self._peek() == "~" else self._expression(0)
        self._expect("~")
        terms = self._expression(0)
        if self.tokens[self.next].kind != "end":
            raise self._unexpected("'+' or the end of the formula")
        return response, terms

    def _peek(self, ahead: int = 0) -> str | None:
        token = self.tokens[min(self.next + ahead, len(self.tokens) - 1)]
        return token.value if token.kind == "symbol" else None

    def _expect(self, symbol: str) -> None:
        if self._peek() != symbol:
            raise self._unexpected(repr(symbol))
        self.next += 1

    def _unexpected(self, wanted: str) -> GeovaryError:
        token, last = self.tokens[self.next], self.tokens[self.next - 1]
        found = "the formula ends" if token.kind == "end" else f"found {token.value!r}"
        message = tr("Expected {wanted}, but {found}.", wanted=wanted, found=found)
        if token.value == last.value == ":":
            message += " Leave out the package's name, and write ns(x, 3) for splines::ns(x, 3)."
        if token.kind == last.kind == "name":
            words = f"{last.value} {token.value}"
            message += f" No column's name reads {words!r}. {suggestion(words, self.columns, 'columns')}"
        return _pointing(message, self.text, token.at)

    def _too_deep(self, at: int) -> GeovaryError:
        return _pointing(
            tr(
                "The formula nests more than {max_formula_depth} deep. Compute this expression as a "
                "column of the table.",
                max_formula_depth=limits.MAX_FORMULA_DEPTH,
            ),
            *(self.text, at),
        )

    def _node(
        self, text: str, kind: str, at: int, *operands: Node, value: Any = None, keywords: Any = ()
    ) -> Node:
        depth = 1 + max((node.depth for node in (*operands, *(node for _, node in keywords))), default=0)
        if depth > limits.MAX_FORMULA_DEPTH:
            raise self._too_deep(at)
        return Node(text, kind, value, operands, tuple(keywords), (self.text, at), depth)

    def _expression(self, floor: int) -> Node:
        at = self.tokens[self.next].at
        self.nesting += 1
        if self.nesting > limits.MAX_FORMULA_DEPTH:
            raise self._too_deep(at)
        left = self._operand()
        while _BINDING.get(symbol := str(self._peek()), 0) > floor:
            if symbol in "+-":
                left = self._sum(left, at)
                continue
            self.next += 1
            right = self._expression(_BINDING[symbol] - (symbol == "^"))
            gap = "" if symbol in ":^/" else " "
            left = self._node(f"{left}{gap}{symbol}{gap}{right}", symbol, at, left, right)
        self.nesting -= 1
        return left

    def _sum(self, first: Node, at: int) -> Node:
        """One flat node for a whole sum, so that hundreds of covariates do not make a deep tree."""
        operands, words = [first], [first.text]
        while (sign := self._peek()) in ("+", "-"):
            self.next += 1
            node = self._expression(_BINDING["+"])
            words.append(f"{sign} {node}")
            operands.append(node if sign == "+" else self._node(f"-{node}", "negative", node.origin[1], node))
        return self._node(" ".join(words), "+", at, *operands)

    def _operand(self) -> Node:
        kind, word, at = self.tokens[self.next]
        if kind == "end" or (kind == "symbol" and word not in ("(", "-", "+", "!")):
            raise self._unexpected("a term")
        self.next += 1
        if kind == "number":
            word = word.removesuffix("L")
            return self._node(word, "constant", at, value=float(word))
        if kind == "string":
            return self._node(literal(word), "constant", at, value=word)
        if kind == "symbol":
            if word == "(":
                return self._arguments("(", "", at)
            node = self._expression(3 if word == "!" else 9)
            return (
                node if word == "+" else self._node(f"{word}{node}", word.replace("-", "negative"), at, node)
            )
        if kind == "name" and self._peek() == "(":
            self.next += 1
            return self._arguments("call", word, at)
        if kind == "name" and word in CONSTANTS:
            return self._node(word, "constant", at, value=CONSTANTS[word])
        column = word in self.columns or (word == "Inf" and match_column(self.columns, word) is not None)
        if kind == "name" and word in _NUMBERS and not column:
            return self._node(word, "constant", at, value=_NUMBERS[word])
        name = word if word in self.columns else match_column(self.columns, word) or word
        return self._node(quote(name), "name", at, value=name)

    def _arguments(self, kind: str, function: str, at: int) -> Node:
        operands: list[Node] = []
        keywords: dict[str, Node] = {}
        while self._peek() != ")":
            if operands or keywords:
                if self._peek() != ",":
                    raise self._unexpected("',' or ')'")
                self.next += 1
            token = self.tokens[self.next]
            if token.kind == "name" and self._peek(1) == "=":
                if token.value in keywords:
                    raise _pointing(tr("{value}= is given twice.", value=token.value), self.text, token.at)
                self.next += 2
                keywords[token.value] = self._expression(0)
            else:
                operands.append(self._expression(0))
        if kind == "(" and len(operands) != 1:
            raise _pointing(tr("Brackets hold one expression."), self.text, at)
        self.next += 1
        inside = ", ".join([*map(str, operands), *(f"{key}={node}" for key, node in keywords.items())])
        return self._node(
            f"{function}({inside})", kind, at, *operands, value=function, keywords=keywords.items()
        )
