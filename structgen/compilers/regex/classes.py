r"""The sets of characters that `\d`, `\w`, `\s`, `.`, `\p{...}` and ignoring case stand for in each dialect.

Validators disagree about a schema's patterns: the standard says ECMA-262, Python's `jsonschema` uses `re`,
and Pydantic uses Rust's `regex`. So a class has two readings. The narrow reading has the characters that all
of them accept, and the wide reading has those that any of them accepts. An output that must match a pattern
matches the narrow reading, and one that must fail it fails the wide reading.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Any

import numpy as np

from structgen.compilers import charsets
from structgen.compilers.charsets import CharSet

_ASCII = {
    "d": ((0x30, 0x39),),
    "w": ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)),
    "s": ((0x09, 0x0D), (0x20, 0x20)),
}
# These are the narrow and the wide reading of `\s`.
_SHARED_SPACES = charsets.merge(
    (*_ASCII["s"], (0x2000, 0x200A), *charsets.of("\xa0\u1680\u2028\u2029\u202f\u205f\u3000"))
)
_ANY_SPACES = charsets.merge(_SHARED_SPACES + charsets.of("\x1c\x1d\x1e\x1f\x85\ufeff"))
NEWLINE = charsets.of("\n")
ECMA_LINE_BREAKS = charsets.of("\n\r\u2028\u2029")


def _scan(pattern: Any) -> CharSet:
    """The code points that a character class matches. `pattern` is that class followed by "+", compiled."""
    everything = np.arange(charsets.LAST + 1, dtype="<u4").tobytes()
    runs = pattern.finditer(everything.decode("utf-32-le", "surrogatepass"))
    return tuple((run.start(), run.end() - 1) for run in runs)


def ascii_class(letter: str) -> CharSet:
    r"""What `\d`, `\w` or `\s` matches under the ASCII flag."""
    return _ASCII[letter]


@cache
def python_class(letter: str) -> CharSet:
    r"""What `\d`, `\w` or `\s` matches in this interpreter's `re`."""
    return _scan(re.compile(rf"\{letter}+"))


@lru_cache(maxsize=64)
def unicode_class(source: str) -> CharSet | None:
    r"""What a class such as `\p{Lu}` matches by Unicode's definitions, or None if the property is unknown."""
    import regex

    try:
        return _scan(regex.compile(source + "+"))
    except regex.error:
        return None


@cache
def schema_class(letter: str, wide: bool, unicode: bool) -> CharSet:
    r"""The narrow or wide reading of `\d`, `\w` or `\s` in a schema's pattern.

    `unicode` is for a Pydantic field's pattern, which Python and Rust read, and ECMA-262 does not.
    """
    if letter == "s":
        return _ANY_SPACES if wide else _SHARED_SPACES
    if not unicode:
        return python_class(letter) if wide else _ASCII[letter]
    python, rust = python_class(letter), unicode_class(rf"\{letter}") or ()
    return charsets.merge(python + rust) if wide else charsets.intersect(python, rust)


@cache
def _cased() -> tuple[str, CharSet]:
    """Every character that has another case, both as a text and as a set."""
    letters = "".join(c for c in map(chr, range(0x1F000)) if c.lower() != c or c.upper() != c)
    return letters, charsets.of(letters)


@lru_cache(maxsize=1024)
def ignore_case(chars: CharSet, ascii_only: bool) -> CharSet:
    """The characters that match `chars` when case is ignored.

    The answer comes from `re` itself, because its rules have special cases such as the Kelvin sign.
    """
    if not chars:
        return chars
    letters, cased = _cased()
    source = "".join(rf"\U{low:08x}" + (rf"-\U{high:08x}" if high > low else "") for low, high in chars)
    found = re.findall(f"[{source}]", letters, re.IGNORECASE | (re.ASCII if ascii_only else 0))
    return charsets.merge(charsets.subtract(chars, cased) + charsets.of(found))
