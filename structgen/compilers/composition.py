"""Constraints that are made of other constraints. The value of each is its whole text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.base import Compiled, Constraint, check_count, from_data
from structgen.compilers.constraints import Choice, as_constraint
from structgen.compilers.expr import Expr
from structgen.compilers.schema.context import Keyword
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import LimitError, UnsupportedError, UsageError

MAX_NESTING = 100

ANY_TEXT = expr.shared(expr.repeat(charsets.utf8(charsets.ANY)))


def through(marker: Expr) -> Expr:
    """Free text that ends with the first match of a marker."""
    return expr.lexeme(expr.earliest(expr.concat(ANY_TEXT, marker)))


def holding(marker: Expr) -> Expr:
    """Any bytes with a match of a marker in them. The expression is fit only for subtracting."""
    return expr.concat(ANY_TEXT, marker, expr.ANY_BYTES)


def without(marker: Expr) -> Expr:
    """Free text that holds no match of a marker."""
    return expr.lexeme(expr.minus(ANY_TEXT, holding(marker)))


def up_to_a_stop(stops: Sequence[str], banned: Expr = expr.NOTHING) -> Expr:
    """Free text that holds no match of `banned`, and that ends as soon as it holds one of the `stops`."""
    passed = expr.concat(expr.words(stop.encode() for stop in stops), expr.byte_in((0, 255)))
    return without(expr.union(banned, passed))


def through_marker(marker: str, token_bytes: TokenBytes) -> Expr:
    """Free text that ends with a marker, which may hold special tokens.

    The free text can't spell out such a marker, so the output's text shows where the tokens stood.
    """
    plain, spelled = marker.encode(), token_bytes.marker(marker)
    return through(plain) if spelled == plain else expr.concat(without(plain), spelled)


def without_start_of(text: str, markers: Iterable[str]) -> str:
    """The text without an end that may turn out to begin one of the markers."""
    sizes = [size for marker in markers for size in range(len(marker)) if text.endswith(marker[:size])]
    return text[: len(text) - max(sizes, default=0)]


def checked_marker(name: str, marker: Any) -> str:
    if not isinstance(marker, str) or not marker or marker.encode(errors="ignore").decode() != marker:
        raise UsageError(f"{name} must be a text that is not empty, not {marker!r:.60}")
    return marker


def checked_stops(stops: Iterable[Any]) -> tuple[str, ...]:
    return tuple(checked_marker("stop", stop) for stop in stops)


class Composite(Constraint):
    """A constraint whose expression holds the programs of its parts."""

    _parts: tuple[Constraint, ...] = ()
    _depth = 0
    _is_outermost = False

    def _take_parts(self, outputs: Iterable[Any]) -> None:
        self._parts = tuple(Choice([o]) if isinstance(o, str) else as_constraint(o) for o in outputs)
        inner = [part for part in self._parts if isinstance(part, Composite)]
        if misplaced := [type(part).__name__ for part in inner if part._is_outermost]:
            raise UsageError(f"{misplaced[0]} can't be inside another constraint. Put the rest inside it.")
        self._depth = 1 + max((part._depth for part in inner), default=0)
        if self._depth > MAX_NESTING:
            raise LimitError(f"constraints nest past the limit of {MAX_NESTING}.\nUse a Grammar.")

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        raise NotImplementedError

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        parts = [part._compile(token_bytes) for part in self._parts]
        expression = self._expression([part.program for part in parts], token_bytes)
        return Compiled(_kernel.Program(expression), tuple(k for part in parts for k in part.relaxed))

    def _keywords(self) -> tuple[list[Keyword], list[Keyword]]:
        return keywords_of(self._parts)

    def _with_schemas(self, change: Callable[[Any], Constraint]) -> Constraint:
        return self._changed(_parts=tuple(part._with_schemas(change) for part in self._parts))

    def _typed_parts(self) -> list[Any]:
        return [typed for part in self._parts for typed in part._typed_parts()]


def keywords_of(parts: Iterable[Constraint]) -> tuple[list[Keyword], list[Keyword]]:
    found = [part._keywords() for part in parts]
    return [k for own, _ in found for k in own], [k for _, own in found for k in own]


def part_from_data(data: Any) -> Any:
    return data if isinstance(data, str) else from_data(data)


class _Several(Composite):
    """A composite whose only arguments are its parts."""

    def __init__(self, *parts: Any) -> None:
        self._take_parts(parts)

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {self._kind: self._parts}

    @classmethod
    def _from_fields(cls, first: Any, /, **others: Any) -> Constraint:
        return cls(*map(part_from_data, first), **others)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._parts))})"


class Concat(_Several):
    """The parts, one after another. A part is any output, or a string for that very text."""

    _kind = "concat"

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        return expr.concat(*parts)


class AnyOf(_Several):
    """One of the parts."""

    _kind = "any_of"

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        return expr.union(*parts)


class Repeat(Composite):
    """A part, from `min` to `max` times, with `separator` in between."""

    _kind = "repeat"

    def __init__(self, part: Any, min: int = 0, max: int | None = None, *, separator: Any = "") -> None:
        check_count("min", min, 0)
        if max is not None:
            check_count("max", max, min)
        self._take_parts([part, separator])
        self._min, self._max = int(min), None if max is None else int(max)

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {"repeat": self._parts[0], "min": self._min, "max": self._max, "separator": self._parts[1]}

    @classmethod
    def _from_fields(cls, first: Any, /, separator: Any = "", **others: Any) -> Constraint:
        return cls(part_from_data(first), separator=part_from_data(separator), **others)

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        item, separator = parts
        if self._max == 0:
            return expr.EMPTY
        most_others = None if self._max is None else self._max - 1
        others = expr.repeat(expr.concat(separator, item), max(self._min - 1, 0), most_others)
        some = expr.concat(item, others)
        return some if self._min else expr.optional(some)

    def __repr__(self) -> str:
        return f"Repeat({self._parts[0]!r}, {self._min}, {self._max}, separator={self._parts[1]!r})"


class Text(Composite):
    """Free text. With `until`, it runs through the first such marker: a special token's name, or text."""

    _kind = "text_until"
    # The server ends free text at the first of these texts, if the model writes one.
    _stops: tuple[str, ...] = ()

    def __init__(self, until: str | None = None) -> None:
        self._until = None if until is None else checked_marker("until", until)

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {"text_until": self._until, **({"stops": self._stops} if self._stops else {})}

    @classmethod
    def _from_fields(cls, first: Any, /, stops: Any = (), **others: Any) -> Constraint:
        return cls(first, **others)._changed(_stops=checked_stops(stops))

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        if self._stops:
            return up_to_a_stop(self._stops)
        return expr.lexeme(ANY_TEXT) if self._until is None else through_marker(self._until, token_bytes)

    def __repr__(self) -> str:
        return f"Text(until={self._until!r})"


class Token(Composite):
    """A special token, by name or id. The output's text shows its name."""

    _kind = "token"

    def __init__(self, token: str | int) -> None:
        if not isinstance(token, str):
            check_count("a token's id", token, 0)
        self._token = checked_marker("a token's name", token) if isinstance(token, str) else int(token)

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {"token": self._token}

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        if (spelled := token_bytes(self._token)) is None:
            raise UnsupportedError(
                f"the vocabulary has no token {self._token!r} that an output can hold.\nCheck its name. "
                "An end token needs no mention: one follows every output."
            )
        return spelled

    def __repr__(self) -> str:
        return f"Token({self._token!r})"
