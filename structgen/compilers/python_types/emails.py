"""JSON Schemas for `EmailStr` and `NameEmail`, which follow the rules of the `email-validator` package.

A label is one of the parts that the dots in a domain separate. "Narrow" means ASCII only, and "wide" means
that other letters may occur. IDNA encodes a wide label in ASCII, as "xn--" and its Punycode.
"""

from __future__ import annotations

import importlib
import string
from typing import Any

from pydantic import networks

from structgen.compilers.python_types import letters, patterns
from structgen.compilers.python_types.keywords import Schema, any_of, lengths, text
from structgen.compilers.python_types.patterns import either

_LONGEST = 254
# That limit counts bytes, both before and after IDNA encodes the domain. A wide address of this many
# characters stays within it.
_LONGEST_BEYOND_ASCII = 64
_SIGNS = "!#$%&'*+/=?^_`{|}~"
_WIDE = letters.LEFT_TO_RIGHT + letters.RIGHT_TO_LEFT


def _ascii_label() -> str:
    """A label of at most 63 characters. Only Punycode may have hyphens in both the third and fourth place."""
    edge, inner = "[A-Za-z0-9]", "[A-Za-z0-9-]"
    start = f"(?:{edge}{inner}{edge}{inner}|{edge}{inner}-{edge})"
    short = f"{edge}(?:{inner}{{0,2}}{edge})?"
    return either([short, f"(?:{start}|xn--){inner}{{0,58}}{edge}"])


def _wide_label() -> str:
    """A label that may be wide, and is short enough to have at most 63 characters once it is encoded.

    Letters from a single alphabet encode shortest, so such a label may be longer than a mixed one.
    """
    alphabets = ("A-Za-z" + letters.LATIN, letters.GREEK, letters.CYRILLIC)
    options = [f"[0-9{alphabet}](?:-?[0-9{alphabet}]){{0,29}}" for alphabet in alphabets]
    mixed = "A-Za-z0-9" + letters.LEFT_TO_RIGHT
    return either([_ascii_label(), *options, f"[{mixed}](?:-?[{mixed}{letters.MARKS}]){{0,13}}"])


def _top_label() -> str:
    """A top-level domain in ASCII, other than the reserved ones."""
    # The list is read each time, because an application may change it, for instance to allow ".test".
    reserved = importlib.import_module("email_validator").SPECIAL_USE_DOMAIN_NAMES
    names = patterns.other_than(reserved, string.ascii_letters, string.ascii_letters, longest=63)
    return either([names, "xn--[a-z0-9-]{0,58}[a-z]"])


def _addresses() -> tuple[str, str]:
    """The regex for narrow addresses, and the regex for wide ones."""
    top, atom = _top_label(), f"[A-Za-z0-9{_SIGNS}-]+"
    narrow = rf"{atom}(?:\.{atom})*@(?:{_ascii_label()}\.)+{top}"

    first = f"A-Za-z0-9{_SIGNS}{_WIDE}{letters.MAILBOX_LETTERS}"
    mailbox = rf"[{first}-](?:\.?[{first}-]|[{letters.MARKS}{letters.MAILBOX_MARKS}])*"
    label = either([letters.RIGHT_TO_LEFT_LABEL, letters.LABEL_BESIDE_RIGHT_TO_LEFT])
    wide_top = f"[{letters.LEFT_TO_RIGHT}][{letters.LEFT_TO_RIGHT}{letters.MARKS}]{{1,11}}"
    domains = [
        rf"(?:{_wide_label()}\.){{1,4}}(?:{top}|{wide_top})",
        rf"(?:{label}\.){{1,4}}(?:{top}|[{letters.RIGHT_TO_LEFT}]{{2,12}})",
    ]
    return narrow, f"{mailbox}@{either(domains)}"


def _sized(narrow: str, wide: str) -> Schema:
    """The schema for a text that matches either regex, within the length limit for that regex."""
    return any_of(text(narrow) | {"maxLength": _LONGEST}, text(wide) | {"maxLength": _LONGEST_BEYOND_ASCII})


def email(schema: Any) -> Schema:
    return _sized(*_addresses()) | lengths(schema)


def name_and_email(schema: Any) -> Schema:
    """The schema of `NameEmail`: an address alone, or "Name <address>"."""
    # Older versions of Pydantic want quotes around a name with a full stop.
    full_stop = "." if networks.pretty_email_regex.fullmatch("J. Doe <a@b.org>") else ""
    word = f"[A-Za-z0-9{_SIGNS}{full_stop}{_WIDE}-]+"
    name = rf'(?:{word}(?: {word})*|"[^"<>\x00-\x1f]+") ?'
    narrow, wide = (f"{address}|(?:{name})?<{address}>" for address in _addresses())
    return _sized(narrow, wide)
