"""The expression algebra that every compiler targets, as the plain objects that the kernel reads.

`bytes` is a literal. A tuple is an operator and its arguments. A list is the union of its items,
and may be filled in after it is used, which is how recursion is written. Expressions share parts
freely, so never hash or compare one: use `is`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

from structgen._kernel import Program

Expr: TypeAlias = bytes | tuple[Any, ...] | list[Any] | Program

# As in kernel/program.h.
_BYTES, _WORDS, _CONCAT, _UNION, _REPEAT, _AND, _MINUS, _EARLIEST, _LEXEME, _RESIDUE = range(1, 11)
_NUMERAL, _SPELLINGS, _LIST = range(11, 14)
_UNBOUNDED = 2**32 - 1
MAX_MODULUS = _UNBOUNDED

EMPTY: Expr = b""
NOTHING: Expr = (_UNION,)
# The kernel knows that this includes every text, so subtracting it needs no search.
ANY_BYTES: Expr = (_REPEAT, (_BYTES, 0, 255), 0, _UNBOUNDED)


def _count(count: int | None) -> int:
    """No output is long enough to tell the largest counts apart."""
    return _UNBOUNDED if count is None else min(count, _UNBOUNDED - 1)


def byte_in(*ranges: tuple[int, int]) -> Expr:
    return (_BYTES, *[end for pair in ranges for end in pair])


def one_byte_of(choices: bytes) -> Expr:
    return byte_in(*[(byte, byte) for byte in choices])


def words(texts: Iterable[bytes]) -> Expr:
    """Any of `texts`, at a cost per byte that hardly depends on their number."""
    return (_WORDS, *texts)


def concat(*parts: Expr) -> Expr:
    return (_CONCAT, *parts)


def union(*options: Expr) -> Expr:
    return options[0] if len(options) == 1 else (_UNION, *options)


def repeat(item: Expr, low: int = 0, high: int | None = None) -> Expr:
    return (_REPEAT, item, _count(low), _count(high))


def optional(item: Expr) -> Expr:
    return (_UNION, EMPTY, item)


def both(left: Expr, right: Expr) -> Expr:
    """The intersection of two regular expressions."""
    return (_AND, left, right)


def minus(kept: Expr, removed: Expr) -> Expr:
    """The difference of two regular expressions."""
    return (_MINUS, kept, removed)


def earliest(body: Expr, any_text_follows: bool = False) -> Expr:
    """The matches of a regular expression that don't start with a shorter match.

    With `any_text_follows`, the caller promises that the longer matches would add no text to the whole.
    """
    return (_EARLIEST, body, any_text_follows)


def lexeme(body: Expr) -> Expr:
    """The same texts. It marks a part that many tokens fit in, so that they are found only once."""
    return (_LEXEME, body)


def shared(body: Expr) -> Expr:
    """The same texts, for keeping between compiles: each vocabulary then loads them only once."""
    return body if isinstance(body, bytes | Program) else Program(body)


def multiple_of(modulus: int) -> Expr:
    """Any text whose decimal digits, read as one number, are a multiple of `modulus`."""
    return (_RESIDUE, modulus)


class Digits(NamedTuple):
    """How long a numeral's mantissa may be."""

    significant: int  # from the first digit that is not 0
    precision: int  # only so many of those may be other than 0
    zeros: int  # between the point and the first significant digit


def numerals(low: float, high: float, digits: Digits, modulus: int = 0, scale: int = 0) -> Expr:
    """The decimals with a point or an exponent, and no sign, between the `repr`s of two positive doubles.

    With a `modulus`, they are multiples of `modulus * 10**scale`.
    """

    def fields(bound: float) -> tuple[int, ...]:
        _, places, exponent = Decimal(repr(bound)).as_tuple()
        padded = int("".join(map(str, places)).ljust(18, "0"))
        return *divmod(padded, 10**9), len(places) + int(exponent)

    return (_NUMERAL, *fields(low), *fields(high), *digits, modulus, scale)


def spellings(texts: Iterable[str]) -> Expr:
    """Each text and a closing quote, with any of JSON's escapes. It is lax, so it is only for subtracting."""
    return (_SPELLINGS, *[text.encode(errors="surrogatepass") for text in texts])


class Punctuation(NamedTuple):
    """A list is `(member (separator member)*)? close`; a member, `lead key joiner value trail`."""

    lead: Expr
    joiner: Expr
    trail: Expr
    separator: Expr
    close: Expr


class Extra(NamedTuple):
    """Members whose keys are an expression. kernel/list_spec.h has the rules for them."""

    key: Expr
    value: Expr
    meets: int = 0  # it has a bit for each demand that such a member meets
    place: int = 0  # it is for the member with this index; the highest place is for all later ones too


def keyed_list(
    punctuation: Punctuation,
    keys: Expr,
    values: Sequence[Expr],
    required: Sequence[bool],
    extras: Sequence[Extra] = (),
    *,
    ordered: int = 0,
    late: int = 0,
    low: int = 0,
    high: int | None = None,
    distinct: bool = False,
    demands: int = 0,
    aliases: Sequence[int] = (),
) -> Expr:
    """From `low` to `high` members, with each of the `words` in `keys` at most once.

    The first `ordered` keys keep their order. The next `late` and the extras follow in any order,
    and the rest may stand anywhere. `distinct` keeps the extras' keys from repeating, as JSON values,
    and each of the `demands` must be met by some extra. `keys` may end in second, longer spellings, and
    `aliases` says of which key each one is.
    """
    settings = (ordered, late, _count(low), _count(high), distinct, 2**demands - 1, len(values), len(aliases))
    extra_parts = [part for extra in extras for part in extra]
    return (_LIST, keys, *punctuation, *settings, *aliases, *values, *required, *extra_parts)
