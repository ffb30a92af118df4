"""The sets of strings that the keywords "pattern", "patternProperties" and "format" stand for."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.charsets import Spelling
from structgen.compilers.expr import Expr
from structgen.compilers.regex import lowering, parser, rehearsal
from structgen.compilers.regex.tree import Tree

# Longer patterns are not kept between compiles, so that the cache stays a few megabytes.
_MAX_CACHED_LENGTH = 300


class Pattern:
    """A set of strings that is given by a regular expression, which may match anywhere in a string.

    Validators disagree about a few strings, so a pattern has two readings. Every validator accepts the
    strings of the narrow reading, and no validator accepts a string outside the wide reading. An output that
    must match the pattern stays inside the narrow reading. One that must fail the pattern stays outside the
    wide reading.
    """

    def __init__(self, source: str, wide_source: str | None = None, *, is_cheap: bool = False) -> None:
        """`wide_source` is the regex of the wide reading, if that is not `source`.

        `is_cheap` promises that the pattern needs no rehearsal when it is intersected with a length.
        """
        self.source = source
        self._wide_source = source if wide_source is None else wide_source
        self._may_have_many_states: bool | None = False if is_cheap else None
        self.tree: Tree = parser.parse(source, python=False)
        self._expressions: dict[tuple[Spelling, bool], Expr] = {}
        self._recognizers: dict[bool, Callable[[bytes], bool]] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self.source == other.source

    def __hash__(self) -> int:
        return hash(self.source)

    @property
    def may_have_many_states(self) -> bool:
        """Whether an intersection with this pattern could be costly enough to need a rehearsal."""
        # Before Python 3.12, `functools.cached_property` holds a lock, on which a forked child can hang.
        if self._may_have_many_states is None:
            self._may_have_many_states = rehearsal.may_have_many_states(self.tree)
        return self._may_have_many_states

    def expression(self, spell: Spelling, wide: bool = False) -> Expr:
        """The texts that hold a match, with each character written by `spell`.

        The wide reading's expression is fit only for subtracting (see `lowering.search`).
        """
        if (spell, wide) not in self._expressions:
            tree = parser.parse(self._wide_source, python=False, wide=True) if wide else self.tree
            self._expressions[spell, wide] = expr.shared(lowering.search(tree, spell, to_subtract=wide))
        return self._expressions[spell, wide]

    def matches(self, text: str, wide: bool = False) -> bool:
        if wide not in self._recognizers:
            program = _kernel.Program(self.expression(charsets.utf8, wide))
            self._recognizers[wide] = _kernel.Recognizer(program).matches
        return self._recognizers[wide](text.encode(errors="surrogatepass"))


_cached_pattern = lru_cache(maxsize=256)(Pattern)


def pattern(source: str) -> Pattern:
    """The pattern for a regex. Compiles share a short one, along with the expressions that it has built."""
    if source == UNKNOWN.source:
        return UNKNOWN
    return _cached_pattern(source) if len(source) <= _MAX_CACHED_LENGTH else Pattern(source)


# This pattern stands in for one that was relaxed. Its narrow reading has every string and its wide reading
# has none, so any string may count as matching it, and any string as failing it.
UNKNOWN = Pattern("(?:)(?#relaxed)", "[]")
