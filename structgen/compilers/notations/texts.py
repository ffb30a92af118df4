"""Strings and keys in notations other than plain JSON.

As in `schema/strings.py`, a *closed* string has its content and the mark that ends it, but no opening mark.
`JsonTexts` and `BareKeys` implement `KeyStyle`.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from structgen.compilers import charsets, expr
from structgen.compilers.charsets import CharSet, Spelling
from structgen.compilers.composition import holding
from structgen.compilers.expr import Expr
from structgen.compilers.schema import strings
from structgen.compilers.schema.shapes import String
from structgen.errors import UnsupportedError

_UNESCAPED = expr.repeat(charsets.utf8(charsets.complement(charsets.of("\\"))))
# Python's `repr` writes these with two hexadecimal digits.
_UNPRINTABLE: CharSet = ((0, 0x1F), (0x7F, 0xA0), (0xAD, 0xAD))
# A bare key that the schema does not name is words of these. No notation uses one of them as a mark.
_KEY_CHARACTERS = charsets.subtract(((0x21, charsets.LAST),), charsets.of("<>\"'=:,(){}[]\\&"))


class UnwritableKeyError(UnsupportedError):
    """A key that the schema names has no spelling in the notation."""

    def __init__(self, key: str) -> None:
        super().__init__(
            f"the key {key!r:.60} can't be written in this format of calls.\n"
            'Rename it, or pass format="json".'
        )


def _encoded(texts: Collection[str]) -> list[bytes]:
    return [text.encode(errors="surrogatepass") for text in texts]


def avoiding(content: Expr, banned: tuple[str, ...]) -> Expr:
    # Equal literals are one node, and equal `words` are not. So all tools share the masks of their strings.
    return expr.minus(content, holding(expr.union(*_encoded(banned)))) if banned else content


def listed_values(shape: String, banned: tuple[str, ...], is_compared: bool = False) -> list[str]:
    """The strings that a shape lists, but for those that hold a banned text or are no Unicode."""
    values = strings.distinct_values(shape) if is_compared else shape.values or ()
    whole = [text for text in values if text.encode(errors="ignore").decode() == text]
    return [text for text in whole if not any(part in text for part in banned)]


def bare(shape: String, banned: tuple[str, ...], is_compared: bool = False) -> Expr:
    """The contents of the strings that have a shape, written with no escapes."""
    if shape.values is not None:
        return expr.words(_encoded(listed_values(shape, banned, is_compared)))
    if shape.quote:
        # The kernel spells a quote as JSON, so only one that needs no escape can stand here.
        content = expr.both(strings.quote_content(shape, None, is_compared), _UNESCAPED)
    else:
        content = strings.matching(shape, charsets.utf8)
    if shape.banned:
        content = expr.minus(content, expr.words(_encoded(shape.banned)))
    return avoiding(content, banned)


def marked(closed: Expr, shape: String) -> Expr:
    """Marks a closed string as a lexeme, if many tokens fit inside it."""
    return expr.lexeme(closed) if shape.values is None and not shape.quote else closed


@lru_cache(maxsize=512)
def _python_character(quote: str, chars: CharSet) -> Expr:
    """One character of a Python string. Some chat templates leave line breaks and tabs unescaped."""
    options = [strings.usual(charsets.subtract(chars, charsets.of("'\"")))]
    present = [mark for mark in "'\"\n\t" if charsets.clip(chars, ord(mark), ord(mark))]
    options += [mark.encode() for mark in present if mark != quote]
    options += [b"\\" + mark.encode() for mark in present if mark in "'\""]
    if unprintable := charsets.intersect(chars, _UNPRINTABLE):
        options.append(expr.concat(b"\\x", strings.hexadecimal(unprintable, 2)))
    return expr.shared(expr.union(*options))


_PYTHON_SPELLINGS: dict[str, Spelling] = {quote: partial(_python_character, quote) for quote in "'\""}


def python_string(shape: String, banned: tuple[str, ...]) -> Expr:
    """The strings of a shape that lists, bans and quotes nothing, between either of Python's quotes."""
    options = []
    for quote, spell in _PYTHON_SPELLINGS.items():
        closed = expr.concat(avoiding(strings.matching(shape, spell), banned), quote.encode())
        options.append(expr.concat(quote.encode(), expr.lexeme(closed)))
    return expr.union(*options)


def single_quoted(text: str) -> str:
    return "'" + strings.quoted(text).decode()[1:-1].replace('\\"', '"').replace("'", "\\'") + "'"


@dataclass(frozen=True)
class JsonTexts:
    """JSON's strings and keys, which hold none of the `banned` texts."""

    banned: tuple[str, ...]

    def closed_spellings(self, texts: Collection[str]) -> tuple[list[bytes], list[int]]:
        for key in texts:
            if any(part in key for part in self.banned):
                raise UnwritableKeyError(key)
        return strings.closed_spellings(texts)

    def closed(self, shape: String, spell: Spelling | None = None, is_compared: bool = False) -> Expr:
        if shape.values is None:
            return avoiding(strings.closed(shape, spell, is_compared), self.banned)
        values = dict.fromkeys(listed_values(shape, self.banned))
        return strings.closed(replace(shape, values=values), spell, is_compared)

    def without(self, content: Expr, texts: Collection[str], words: Expr | None = None) -> Expr:
        return strings.without(content, texts, words)


@dataclass(frozen=True)
class BareKeys:
    """Keys without escapes. `closing` ends each, and `spelled` is that mark as the vocabulary spells it."""

    closing: str
    spelled: bytes
    banned: tuple[str, ...]
    allows_extras: bool = True

    def _can_write(self, key: str) -> bool:
        is_trimmed = key == key.strip() and key.isprintable() and key[:1] not in "})"
        return is_trimmed and not any(part in key for part in (self.closing, "\\", *self.banned))

    def closed_spellings(self, texts: Collection[str]) -> tuple[list[bytes], list[int]]:
        for key in texts:
            if not self._can_write(key):
                raise UnwritableKeyError(key)
        return [key.encode() + self.spelled for key in texts], []

    def closed(self, shape: String, spell: Spelling | None = None, is_compared: bool = False) -> Expr:
        if not self.allows_extras:
            return expr.NOTHING
        if shape.values is not None:
            keys = filter(self._can_write, listed_values(shape, ()))
            return expr.words(key.encode() + self.spelled for key in keys)
        word = expr.repeat(charsets.utf8(_KEY_CHARACTERS), 1)
        content = expr.concat(word, expr.repeat(expr.concat(b" ", word)))
        if shape != String():
            content = expr.both(content, bare(shape, (), is_compared))
        return expr.concat(avoiding(content, self.banned), self.spelled)

    def without(self, content: Expr, texts: Collection[str], words: Expr | None = None) -> Expr:
        return expr.minus(content, words or expr.words(key + self.spelled for key in _encoded(texts)))
