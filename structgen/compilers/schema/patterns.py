"""A "pattern" or a "format": a set of strings that is given by a regular expression."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.charsets import Spelling
from structgen.compilers.expr import Expr
from structgen.compilers.regex import lowering, parser, rehearsal
from structgen.compilers.regex.tree import Tree

# Longer patterns are not kept between compiles, so that the cache stays a few megabytes.
_KEPT_LENGTH = 300


class Pattern:
    """Every validator accepts a string of the narrow reading, and none one outside the wide."""

    def __init__(self, source: str, wide_source: str | None = None) -> None:
        self.source, self._wide_source = source, source if wide_source is None else wide_source
        self.tree: Tree = parser.parse(source, python=False)
        self._expressions: dict[tuple[Spelling, bool], Expr] = {}
        self._recognizers: dict[bool, Callable[[bytes], bool]] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self.source == other.source

    def __hash__(self) -> int:
        return hash(self.source)

    @cached_property
    def may_have_many_states(self) -> bool:
        return rehearsal.may_have_many_states(self.tree)

    def expression(self, spell: Spelling, wide: bool = False) -> Expr:
        if (spell, wide) not in self._expressions:
            tree = parser.parse(self._wide_source, python=False, wide=True) if wide else self.tree
            self._expressions[spell, wide] = expr.shared(lowering.search(tree, spell, to_subtract=wide))
        return self._expressions[spell, wide]

    def matches(self, text: str, wide: bool = False) -> bool:
        if wide not in self._recognizers:
            program = _kernel.Program(self.expression(charsets.utf8, wide))
            self._recognizers[wide] = _kernel.Recognizer(program).matches
        return self._recognizers[wide](text.encode(errors="surrogatepass"))


_kept = lru_cache(maxsize=256)(Pattern)


def pattern(source: str) -> Pattern:
    if source == UNKNOWN.source:
        return UNKNOWN
    return _kept(source) if len(source) <= _KEPT_LENGTH else Pattern(source)


# Stands for a relaxed pattern: any string may count as matching it, and any as failing it.
UNKNOWN = Pattern("(?:)(?#relaxed)", "[]")
