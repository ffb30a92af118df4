r"""Writes a string's shape as an expression for the JSON texts of its values.

JSON has several spellings for a character: itself, a short escape such as `\n`, or a `\u` escape. A string
with nothing but a length allows them all. One that a pattern has to read allows the `usual` ones, and a
listed string allows the two that `json.dumps` can write.

Most expressions here are *closed*: they have a string's content and its closing quote, but not its opening
quote. The caller writes that one, which for a key is part of the object's punctuation.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, lru_cache
from json.encoder import encode_basestring, encode_basestring_ascii

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.charsets import CharSet, Spelling
from structgen.compilers.expr import Blanks, Expr
from structgen.compilers.quotes.kinds import TEXT
from structgen.compilers.regex import lowering, rehearsal
from structgen.compilers.schema.patterns import Pattern
from structgen.compilers.schema.shapes import ANY_STRING, String
from structgen.errors import LimitError

QUOTE = b'"'
# A rehearsal lowers length limits to this. Its random texts (kernel/expressions/rehearsal.cpp) are a
# little longer, so they reach the lowered limit.
_REHEARSED_LENGTH = 100
# Up to this product of a source's length and a quote's, one mask stays within the kernel's work limit.
_SAFE_QUOTE_SEARCH = 30_000_000
_SHORT_ESCAPES = {ord(c): e for c, e in zip('"\\/\b\f\n\r\t', b'"\\/bfnrt', strict=True)}
_CONTROLS: CharSet = ((0, 0x1F),)
_MUST_ESCAPE = charsets.merge(_CONTROLS + charsets.of('"\\'))
# No JSON writer escapes these characters, so they have only one spelling where a pattern has to read them.
# The other ASCII marks are left out, because the writers of Go, Java and .NET escape them to be safe in HTML.
_NEVER_ESCAPED = charsets.subtract(((0x20, 0x7E),), charsets.of("\"&'+/<=>`"))
# Every writer leaves these characters as they are.
_VERBATIM = bytes(code for low, high in _NEVER_ESCAPED for code in range(low, high + 1) if code != ord("\\"))


def _is_verbatim(text: str) -> bool:
    """Whether a text is its own only spelling among the `usual` ones."""
    return text.isascii() and not text.encode().translate(None, _VERBATIM)


def quoted(text: str) -> bytes:
    """A text as `json.dumps` writes it with `ensure_ascii=False`."""
    return encode_basestring(text).encode(errors="backslashreplace")


def closed_spellings(texts: Collection[str]) -> tuple[list[bytes], list[int]]:
    """Each text as `quoted` writes it, and then the `ascii_spellings`, all without the opening quote.

    The second list has the index of the text that each of those further spellings belongs to.
    """
    if not texts:
        return [], []
    # Encoding all the texts at once is twice as quick as encoding each. No quoted text holds a line break, so
    # one can keep them apart.
    if _is_verbatim("".join(texts)):
        return ('"\n'.join(texts) + '"').encode().split(b"\n"), []
    joined = "\n".join(map(encode_basestring, texts)).encode(errors="backslashreplace")
    escaped = ascii_spellings(texts)
    return [*joined[1:].split(b'\n"'), *escaped.values()], list(escaped)


def ascii_spellings(texts: Collection[str]) -> dict[int, bytes]:
    """The second spelling of each text that has one, by the text's index and without the opening quote.

    That spelling is the default of `json.dumps`, which escapes every character beyond ASCII.
    """
    if "".join(texts).isascii():
        return {}
    escaped = {index: encode_basestring_ascii(text).encode() for index, text in enumerate(texts)}
    return {index: escaped[index][1:] for index, text in enumerate(texts) if escaped[index] != quoted(text)}


def hexadecimal(numbers: CharSet, digits: int) -> Expr:
    """A set of numbers, each written with exactly `digits` hexadecimal digits in either case."""
    options = []
    for values, rest in charsets.split_digit(numbers, 16 ** (digits - 1)):
        spelled = b"".join(b"0123456789abcdef"[low : high + 1] for low, high in values)
        digit = expr.one_byte_of(spelled + spelled.upper())
        options.append(expr.concat(digit, hexadecimal(rest, digits - 1)) if digits > 1 else digit)
    return expr.union(*options)


@lru_cache(maxsize=64)
def _numeric_escapes(chars: CharSet) -> Expr:
    r"""What follows the `\u` in the escapes of these characters. One beyond U+FFFF is a surrogate pair."""
    options = [hexadecimal(charsets.clip(chars, 0, 0xFFFF), 4)]
    beyond = tuple((a - 0x10000, b - 0x10000) for a, b in charsets.clip(chars, 0x10000, charsets.LAST))
    for highs, lows in charsets.split_digit(beyond, 0x400):
        first = hexadecimal(tuple((0xD800 + a, 0xD800 + b) for a, b in highs), 4)
        second = hexadecimal(tuple((0xDC00 + a, 0xDC00 + b) for a, b in lows), 4)
        options.append(expr.concat(first, b"\\u", second))
    return expr.union(*options)


def _character(chars: CharSet, numeric: CharSet) -> Expr:
    r"""The spellings of one character out of `chars`. Only those in `numeric` may have a `\u` escape."""
    raw = charsets.subtract(chars, _MUST_ESCAPE)
    short = bytes(e for code, e in _SHORT_ESCAPES.items() if charsets.clip(chars, code, code))
    escapes = [expr.one_byte_of(short)] if short else []
    if numeric := charsets.intersect(numeric, charsets.SCALARS):
        escapes.append(expr.concat(b"u", _numeric_escapes(numeric)))
    options = [charsets.utf8(raw)] if raw else []
    if escapes:
        options.append(expr.concat(b"\\", expr.union(*escapes)))
    return expr.shared(expr.union(*options)) if escapes else expr.union(*options)


@lru_cache(maxsize=512)
def usual(chars: CharSet) -> Expr:
    """One character out of `chars`, in the spellings that JSON writers use, which keeps patterns quick."""
    return _character(chars, charsets.subtract(chars, _NEVER_ESCAPED))


ANY_CHARACTER = _character(charsets.ANY, charsets.ANY)


def without(content: Expr, texts: Collection[str], words: Expr | None = None) -> Expr:
    """Removes every spelling of `texts` from `content`, a closed string in the `usual` spellings.

    `words` saves work if the caller already has an expression that holds the `closed_spellings`.
    """
    removed = words or expr.words(closed_spellings(texts)[0])
    if not _is_verbatim("".join(texts)):
        removed = expr.union(removed, expr.spellings(text for text in texts if not _is_verbatim(text)))
    return expr.minus(content, removed)


@cache
def any_string(spell: Spelling | None) -> Expr:
    """What `closed` gives for a string with no conditions, as a program that all compiles share."""
    return expr.shared(closed(String(), spell))


def is_empty(shape: String) -> bool:
    """Whether no string has the shape. The kernel decides that exactly."""
    # A quote is always spelled as JSON, so its patterns must be too.
    spell = usual if shape.quote else charsets.utf8
    return _kernel.Recognizer(_kernel.Program(closed(shape, spell))).is_empty()


def closed(shape: String, spell: Spelling | None = None, is_compared: bool = False) -> Expr:
    """The content and the closing quote of the strings that have a shape.

    `spell` writes each character. By default, a string has as many spellings as are safe for its shape.
    `is_compared` says that the string must differ from others, as a key or a unique item must.
    """
    if shape.values is not None:
        texts = closed_spellings(distinct_values(shape) if is_compared else shape.values)[0]
        # Equal literals are one node, so the branches of a union can share a tag.
        return texts[0] if len(texts) == 1 else expr.words(texts)
    if shape is ANY_STRING:
        return any_string(spell)
    if shape.quote:
        return _closed_quote(shape, spell, is_compared)
    if spell is None and (shape.patterns or shape.off_patterns or shape.banned):
        spell = usual
    if spell is None:
        return expr.concat(expr.repeat(ANY_CHARACTER, shape.low, shape.high), QUOTE)

    content = expr.concat(matching(shape, spell), QUOTE)
    return without(content, shape.banned) if shape.banned else content


def distinct_values(shape: String) -> Collection[str]:
    """A shape's listed strings. Of those that read as one number or date, only the longest is kept."""
    assert shape.values is not None
    if not shape.quote or shape.quote.kind == TEXT:
        return shape.values
    readings = shape.quote.source.readings(shape.quote.kind)
    by_length = sorted(shape.values, key=lambda text: (text == " ".join(text.split()), len(text)))
    return list({readings[text][0].value: text for text in by_length}.values())


def _closed_quote(shape: String, spell: Spelling | None, is_compared: bool) -> Expr:
    content = expr.concat(quote_content(shape, spell, is_compared), QUOTE)
    return without(content, shape.banned) if shape.banned else content


def quote_content(shape: String, spell: Spelling | None, is_compared: bool) -> Expr:
    """A quote's value has the source's blanks, so it must meet its conditions however those are written."""
    assert shape.quote
    has_patterns = bool(shape.patterns or shape.off_patterns)
    # Two ways to write one value would get past a check for repeats.
    blanks = Blanks.ONE_SPACE if is_compared else Blanks.EITHER
    if has_patterns or shape.banned:
        blanks = Blanks.AS_IN_SOURCE
    content = shape.quote.source.expression(shape.low, shape.high, blanks)
    for pattern in shape.patterns:
        content = expr.both(content, pattern.expression(spell or usual))
    for pattern in shape.off_patterns:
        content = expr.minus(content, pattern.expression(spell or usual, wide=True))
    return content


def matching(shape: String, spell: Spelling) -> Expr:
    """The contents that meet a string's patterns and lengths."""
    parts = [pattern.expression(spell) for pattern in shape.patterns]
    if not parts or shape.low or shape.high is not None:
        # An intersection is costly, so the length is folded into the first pattern's counts where possible.
        sized = lowering.with_length(shape.patterns[0].tree, shape.low, shape.high) if parts else None
        if sized is None:
            parts.append(expr.repeat(spell(charsets.ANY), shape.low, shape.high))
        elif sized is not shape.patterns[0].tree:
            parts[0] = lowering.search(sized, spell)
    content = parts[0]
    for part in parts[1:]:
        content = expr.both(content, part)
    for pattern in shape.off_patterns:
        content = expr.minus(content, pattern.expression(spell, wide=True))
    return content


def check_cost(shape: String) -> None:
    """Refuses a string whose patterns and lengths could together exceed the work limit in mid-output."""
    patterns = (*shape.patterns, *shape.off_patterns)
    if shape.quote and patterns and shape.values is None:
        _check_cost_of_quote(shape)
    if shape.values is not None or not any(pattern.may_have_many_states for pattern in patterns):
        return
    # One pattern with no length and no lookaround is always safe, since it needs no intersection.
    is_alone = len(patterns) == 1 and shape.patterns and not shape.low and shape.high is None
    if not is_alone or rehearsal.has_lookaround(patterns[0].tree):
        # The costliest states lie just before a limit on length, so the limits are brought within reach.
        high = None if shape.high is None else min(shape.high, _REHEARSED_LENGTH)
        _rehearse(shape.patterns, shape.off_patterns, min(shape.low, _REHEARSED_LENGTH // 2), high)


def _check_cost_of_quote(shape: String) -> None:
    """With a greatest length, each start of a quote has states of its own, which a pattern must search."""
    assert shape.quote
    characters = len(shape.quote.source.text)
    if shape.high is None or characters * min(shape.high, characters) <= _SAFE_QUOTE_SEARCH:
        return
    # No JSON text ends in a zero byte, so this search visits every state that an output could.
    every_state = expr.both(_closed_quote(shape, usual, False), expr.concat(expr.ANY_BYTES, b"\0"))
    try:
        _kernel.Recognizer(_kernel.Program(every_state)).is_empty()
    except LimitError:
        raise LimitError(
            f"the quote at {shape.quote.place.path} exceeds the work limit for a pattern with a greatest "
            f"length, in a source of {characters:,} characters.\n"
            "Start the pattern with ^, drop the length, or split the text."
        ) from None


@lru_cache(maxsize=64)
def _rehearse(
    patterns: tuple[Pattern, ...], off_patterns: tuple[Pattern, ...], low: int, high: int | None
) -> None:
    """Rehearses one combination of patterns and lengths. The cache remembers those that succeeded."""
    texts = matching(String(low, high, patterns=patterns, off_patterns=off_patterns), usual)
    rehearsal.rehearse(texts, [pattern.source for pattern in (*patterns, *off_patterns)])
