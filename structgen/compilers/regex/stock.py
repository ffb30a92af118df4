"""Asks Python's own `re` whether it takes a pattern.

Our parser takes a little more than Python's, and `Regex` promises Python's meaning.
"""

from __future__ import annotations

import re

from structgen.compilers.regex import parser
from structgen.errors import ConstraintError

# Inside a class, `re` warns that these may mean something else one day.
_WARNED_ABOUT = re.compile(r"\[\[|--|&&|~~|\|\|")
_REFUSALS = (re.error, OverflowError, ValueError)


def check_with_re(pattern: str, flags: int) -> None:
    """Raises if `re` rejects a pattern that our parser has accepted.

    The warnings of `re` are avoided instead of filtered, because all threads share the process's filters.
    """
    quiet = pattern
    if _WARNED_ABOUT.search(pattern):
        quiet = parser.with_class_operators_escaped(pattern, verbose=bool(flags & re.VERBOSE))
    try:
        re.compile(quiet, flags)
    except _REFUSALS as error:
        at = _place_in(pattern, quiet, getattr(error, "pos", None) or 0)
        raise ConstraintError(parser.excerpt(pattern, at, at, getattr(error, "msg", str(error)))) from None


def _place_in(pattern: str, escaped: str, place: int) -> int:
    """The index in a pattern that matches an index in its copy with backslashes added."""
    at = 0
    for character in escaped[:place]:
        if pattern[at : at + 1] == character:
            at += 1
    return at
