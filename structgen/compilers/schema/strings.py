"""How strings are spelled in JSON."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, lru_cache
from json.encoder import encode_basestring

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.charsets import CharSet, Spelling
from structgen.compilers.expr import Expr
from structgen.compilers.regex import lowering
from structgen.compilers.schema.shapes import ANY_STRING, String

QUOTE = b'"'
_SHORT_ESCAPES = {ord(c): e for c, e in zip('"\\\b\f\n\r\t', b'"\\bfnrt', strict=True)}
_CONTROLS: CharSet = ((0, 0x1F),)
_MUST_ESCAPE = charsets.merge(_CONTROLS + charsets.of('"\\'))
_PRINTABLE: CharSet = ((0x20, 0x7E),)


def quoted(text: str) -> bytes:
    """As `json.dumps` writes it with `ensure_ascii=False`."""
    return encode_basestring(text).encode(errors="backslashreplace")


def _hex(numbers: CharSet, digits: int, upper_too: bool) -> Expr:
    options = []
    for values, rest in charsets.split_digit(numbers, 16 ** (digits - 1)):
        spelled = b"".join(b"0123456789abcdef"[low : high + 1] for low, high in values)
        digit = expr.one_byte_of(spelled + spelled.upper() if upper_too else spelled)
        options.append(expr.concat(digit, _hex(rest, digits - 1, upper_too)) if digits > 1 else digit)
    return expr.union(*options)


@lru_cache(maxsize=64)
def _numeric_escapes(chars: CharSet, upper_too: bool) -> Expr:
    """What follows the "u". A character beyond U+FFFF is a pair of surrogates."""
    options = [_hex(charsets.clip(chars, 0, 0xFFFF), 4, upper_too)]
    beyond = tuple((a - 0x10000, b - 0x10000) for a, b in charsets.clip(chars, 0x10000, charsets.LAST))
    for highs, lows in charsets.split_digit(beyond, 0x400):
        first = _hex(tuple((0xD800 + a, 0xD800 + b) for a, b in highs), 4, upper_too)
        second = _hex(tuple((0xDC00 + a, 0xDC00 + b) for a, b in lows), 4, upper_too)
        options.append(expr.concat(first, b"\\u", second))
    return expr.union(*options)


def _character(chars: CharSet, numeric: CharSet, upper_too: bool, more_escapes: bytes = b"") -> Expr:
    raw = charsets.subtract(chars, _MUST_ESCAPE)
    short = bytes(e for code, e in _SHORT_ESCAPES.items() if charsets.clip(chars, code, code))
    escapes = [expr.one_byte_of(short + more_escapes)] if short else []
    if numeric := charsets.intersect(numeric, charsets.SCALARS):
        escapes.append(expr.concat(b"u", _numeric_escapes(numeric, upper_too)))
    options = [charsets.utf8(raw)] if raw else []
    if escapes:
        options.append(expr.concat(b"\\", expr.union(*escapes)))
    return expr.shared(expr.union(*options)) if escapes else expr.union(*options)


@lru_cache(maxsize=512)
def canonical(chars: CharSet) -> Expr:
    """One spelling for each character, that of `quoted`, so that equal strings are equal bytes."""
    numeric = charsets.subtract(charsets.intersect(chars, _CONTROLS), charsets.of("\b\f\n\r\t"))
    return _character(chars, numeric, upper_too=False)


@lru_cache(maxsize=512)
def plain(chars: CharSet) -> Expr:
    """One spelling for printable ASCII, which keeps patterns quick, and every spelling for the rest."""
    return _character(chars, charsets.subtract(chars, _PRINTABLE), upper_too=True)


ANY_CHARACTER = _character(charsets.ANY, charsets.ANY, upper_too=True, more_escapes=b"/")


def spelling_apart_from(texts: Iterable[str]) -> Spelling:
    """The freest spelling in which each of `texts` is written only as `quoted` does."""
    joined = "".join(texts)
    return plain if joined.isascii() and joined.isprintable() else canonical


@cache
def _any_string(spell: Spelling | None) -> Expr:
    return expr.shared(closed(String(), spell))


def is_empty(shape: String) -> bool:
    return _kernel.Recognizer(_kernel.Program(closed(shape, charsets.utf8))).is_empty()


def closed(shape: String, spell: Spelling | None = None) -> Expr:
    """A string's content and its closing quote. Without `spell`, in as many spellings as are safe."""
    if shape.values is not None:
        texts = [quoted(text)[1:] for text in shape.values]
        # Equal literals are one node, so the branches of a union can share a tag.
        return texts[0] if len(texts) == 1 else expr.words(texts)
    if shape is ANY_STRING:
        return _any_string(spell)
    if spell is None and (shape.patterns or shape.off_patterns or shape.banned):
        spell = spelling_apart_from(shape.banned)
    if spell is None:
        return expr.concat(expr.repeat(ANY_CHARACTER, shape.low, shape.high), QUOTE)

    parts = [pattern.expression(spell) for pattern in shape.patterns]
    if not parts or shape.low or shape.high is not None:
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
    content = expr.concat(content, QUOTE)
    if shape.banned:
        return expr.minus(content, expr.words(quoted(text)[1:] for text in shape.banned))
    return content
