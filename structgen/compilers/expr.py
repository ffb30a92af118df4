"""The expressions that every compiler produces, as plain Python objects that the kernel reads.

An expression stands for a set of byte strings, which are called its texts. `bytes` is a literal, and a tuple
is an operator and its arguments. A list is the union of its items. It may be filled in after it is used,
which is how recursion is written. A `Program` is an expression that the kernel has already read.

Expressions share parts freely and may hold cycles, so never hash one or compare it with `==`. Use `is`.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

from structgen._kernel import Program

Expr: TypeAlias = bytes | tuple[Any, ...] | list[Any] | Program

# These numbers must match the kernel's enum `Op`, in program.h.
_BYTES, _WORDS, _CONCAT, _UNION, _REPEAT, _AND, _MINUS, _EARLIEST, _LEXEME, _RESIDUE = range(1, 11)
_NUMERAL, _SPELLINGS, _LIST, _SPANS, _TERMINAL, _LEXER = range(11, 17)
_UNBOUNDED = 2**32 - 1
MAX_MODULUS = _UNBOUNDED

EMPTY: Expr = b""
NOTHING: Expr = (_UNION,)
# The kernel recognizes this expression as every text, so subtracting it needs no search.
ANY_BYTES: Expr = (_REPEAT, (_BYTES, 0, 255), 0, _UNBOUNDED)
# Special tokens are spelled in these bytes, which no UTF-8 text has.
SPECIAL_BYTE: Expr = (_BYTES, 0xF8, 0xFF)


def _count(count: int | None) -> int:
    """A count as the kernel stores it. A huge one is capped, since no output is long enough to notice."""
    return _UNBOUNDED if count is None else min(count, _UNBOUNDED - 1)


def byte_in(*ranges: tuple[int, int]) -> Expr:
    """One byte from any of the ranges, which include both ends."""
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
    """From `low` to `high` repetitions of `item`. A `high` of None sets no upper bound."""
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

    With `any_text_follows`, the caller promises that any text may follow, so that the enclosing expression
    would have the same texts if the longer matches were kept.
    """
    return (_EARLIEST, body, any_text_follows)


def lexeme(body: Expr) -> Expr:
    """Marks a part that many tokens fit inside, such as a string's body. Its texts stay the same.

    The kernel finds the tokens that fit a marked part once, and reuses them in later masks.
    """
    return (_LEXEME, body)


def shared(body: Expr) -> Expr:
    """Prepares an expression that is kept between compiles, so that each vocabulary loads it only once."""
    return body if isinstance(body, bytes | Program) else Program(body)


def multiple_of(modulus: int) -> Expr:
    """Any text whose decimal digits, read as one number, are a multiple of `modulus`."""
    return (_RESIDUE, modulus)


class Digits(NamedTuple):
    """The limits on the digits of a numeral, not counting its exponent."""

    significant: int  # The most digits, counted from the first one that is not 0.
    precision: int  # Only this many of the significant digits may be other than 0.
    zeros: int  # The most zeros between the point and the first significant digit.


def numerals(low: float, high: float, digits: Digits, modulus: int = 0, scale: int = 0) -> Expr:
    """The unsigned numerals with a point or an exponent that lie between two positive doubles.

    Each bound stands for the decimal that its `repr` shows. With a `modulus`, the numerals are multiples of
    `modulus * 10**scale`.
    """

    def fields(bound: float) -> tuple[int, ...]:
        """The bound as 0.digits * 10**exponent: its 18 digits in two halves, and then the exponent."""
        _, places, exponent = Decimal(repr(bound)).as_tuple()
        padded = int("".join(map(str, places)).ljust(18, "0"))
        return *divmod(padded, 10**9), len(places) + int(exponent)

    return (_NUMERAL, *fields(low), *fields(high), *digits, modulus, scale)


def spellings(texts: Iterable[str]) -> Expr:
    """Each text and a closing quote, spelled with any of JSON's escapes.

    The expression also matches some spellings that are not valid JSON, so use it only to subtract.
    """
    return (_SPELLINGS, *[text.encode(errors="surrogatepass") for text in texts])


class Blanks(enum.IntEnum):
    """How a run of blanks inside a quote is written."""

    AS_IN_SOURCE = 0
    ONE_SPACE = 1
    EITHER = 2


def spans(source: bytes, marks: bytes, low: int, high: int | None, blanks: Blanks) -> Expr:
    """The quotes of a source in UTF-8, each as the content of a JSON string that `json.dumps` could write.

    `marks` has a byte for each character (see `quotes.boundaries`). A quote has `low` to `high` characters,
    both as it is written and in the source.
    """
    return (_SPANS, source, marks, _count(low), _count(high), int(blanks))


class Punctuation(NamedTuple):
    """What stands between the keys and values of a `keyed_list`.

    A list is `(member (separator member)*)? close`, and a member is `lead key joiner value trail`.
    """

    lead: Expr
    joiner: Expr
    trail: Expr
    separator: Expr
    close: Expr


class Extra(NamedTuple):
    """A kind of member of a `keyed_list` whose key is an expression, and not a fixed word.

    The kernel's list_spec.h has the rules that a list's extras must follow.
    """

    key: Expr
    value: Expr
    meets: int = 0  # This has one bit set for each of the list's demands that such a member meets.
    # The extra applies to the member with this index. The highest place also applies to all later members.
    place: int = 0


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
    quote: Expr = NOTHING,
) -> Expr:
    """A list of `low` to `high` members in which no fixed key repeats, such as a JSON object.

    `keys` is a `words` expression of the fixed keys. `values` and `required` have an item for each key. The
    first `ordered` keys keep their order. The next `late` keys and the extras follow them in any order, and
    the remaining keys may stand anywhere.

    With `distinct`, no two extras have keys that are equal as JSON values. `demands` is a count of
    conditions, each of which some extra must meet. After the keys themselves, `keys` may list second, longer
    spellings of them. `aliases` gives the index of the key that each of those spells.

    `quote` is for extra keys that are not JSON. `EMPTY` says that each has only one spelling. Other bytes say
    that they are JSON with bare keys, and with those bytes in place of a string's quotes.
    """
    settings = (ordered, late, _count(low), _count(high), distinct, 2**demands - 1, len(values), len(aliases))
    extra_parts = [part for extra in extras for part in extra]
    return (_LIST, keys, *punctuation, quote, *settings, *aliases, *values, *required, *extra_parts)


class Match(NamedTuple):
    """One way in which a terminal of a `lexer` matches. The kernel's lexer_spec.h explains the fields."""

    body: Expr
    follows: Expr
    starts: Expr
    after: int = 0
    last: int = 0


class Lexed(NamedTuple):
    """A terminal of a `lexer`. Each keyword is another terminal's number, and whether that is embedded."""

    is_ignored: bool
    competes: bool
    is_lexeme: bool
    matches: Sequence[Match]
    keywords: Sequence[tuple[int, bool]]


def terminal(number: int, texts: Expr) -> Expr:
    """A leaf of a `lexer`'s parser. `texts` has all that the terminal can match, but not the empty text."""
    return (_TERMINAL, texts, number, False)


def rival(number: int) -> Expr:
    """A leaf for a terminal that the parser does not take. Where it may come next, it guards its keywords."""
    return (_TERMINAL, byte_in((0, 255)), number, True)


def lexer(parser: Expr, terminals: Sequence[Lexed]) -> Expr:
    """The texts that a lexer splits into terminals which `parser` takes, if the ignored ones are dropped.

    Every expression in `terminals` that has a cycle must be `shared`.
    """
    arguments: list[Any] = []
    for *flags, matches, keywords in terminals:
        arguments += [*flags, len(matches), *[field for match in matches for field in match]]
        arguments += [len(keywords), *[field for keyword in keywords for field in keyword]]
    return (_LEXER, shared(parser), *arguments)
