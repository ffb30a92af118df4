"""Reads and compiles the model's tokens in a grammar: `<name>`, `<[id]>`, ranges of ids, and negations."""

from __future__ import annotations

import re

from structgen.compilers import charsets, expr
from structgen.compilers.expr import Expr
from structgen.compilers.grammar.nodes import Place, Special
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import UnsupportedError

_IDS = re.compile(r"<\[(\^?)([0-9]{1,9}(?:-[0-9]{1,9})?(?:, ?[0-9]{1,9}(?:-[0-9]{1,9})?)*)\]>")
# No vocabulary has more tokens than this.
_MOST_TOKENS = 1 << 19


def read_token(written: str, place: Place) -> Special:
    """GBNF negates with a `!` in front, and llguidance with a `^` before the ids."""
    is_negated, written = written.startswith("!"), written.removeprefix("!")
    if written == "<[*]>":
        return Special((), place, not is_negated)
    if not (found := _IDS.fullmatch(written)):
        return Special(written, place, is_negated)
    ranges = [(int(ends[0]), int(ends[-1])) for ends in (part.split("-") for part in found[2].split(","))]
    if any(low > high for low, high in ranges):
        place.fail("a range is out of order")
    return Special(charsets.merge(ranges), place, is_negated != bool(found[1]))


def _listed(special: Special, token_bytes: TokenBytes) -> list[str | int]:
    if isinstance(special.tokens, str):
        return [special.tokens]
    ranges = charsets.clip(special.tokens, 0, (token_bytes.size or _MOST_TOKENS) - 1)
    return [token for low, high in ranges for token in range(low, high + 1)]


def count(special: Special, token_bytes: TokenBytes) -> int:
    """How many tokens `one_token` has to list."""
    return len(_listed(special, token_bytes)) + special.is_negated * (token_bytes.size or 0)


def names_an_end(special: Special, token_bytes: TokenBytes) -> bool:
    return not special.is_negated and any(map(token_bytes.is_end, _listed(special, token_bytes)))


def _spellings(special: Special, token_bytes: TokenBytes) -> set[bytes]:
    """The bytes of each listed token that an output can hold."""
    listed = _listed(special, token_bytes)
    found = {*filter(None, map(token_bytes, listed))}
    if special.tokens and not found and not any(map(token_bytes.is_end, listed)):
        special.place.fail("the vocabulary has no such token that an output can hold", UnsupportedError)
    return found


def one_token(special: Special, token_bytes: TokenBytes) -> Expr:
    """Any one of the tokens, but no end token. A token that is not special stands for its text."""
    spellings = _spellings(special, token_bytes)
    if special.is_negated and token_bytes.size is None:
        return expr.minus(run_of_tokens(special, token_bytes), expr.EMPTY)
    if special.is_negated:
        spellings = {*filter(None, map(token_bytes, range(token_bytes.size or 0)))} - spellings
    return spellings.pop() if len(spellings) == 1 else expr.words(spellings)


def run_of_tokens(negated: Special, token_bytes: TokenBytes) -> Expr:
    """Any number of the tokens that are not listed. That is any text which holds none of those listed."""
    anything = expr.repeat(expr.union(charsets.utf8(charsets.ANY), token_bytes.any_special))
    banned = expr.concat(anything, expr.words(_spellings(negated, token_bytes)), expr.ANY_BYTES)
    return expr.minus(anything, banned)
