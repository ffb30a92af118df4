"""Refuses, at compile time, an intersection of patterns that could exceed the work limit in mid-output.

A single pattern is always safe, since the kernel knows its lengths without a search. An intersection needs a
search for each new state, and a pattern such as `a.{20}$` has a million states. kernel/rehearsal.cpp samples
that work.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from structgen import _kernel
from structgen.compilers.expr import Expr
from structgen.compilers.regex import tree
from structgen.compilers.regex.tree import Tree
from structgen.errors import LimitError

# A pattern that follows fewer characters than this from each start has at most a few hundred states.
_LONG_RUN = 8


def _parts(pattern: Tree) -> Iterator[Tree]:
    """The pattern and all that is inside it, apart from anchors."""
    if pattern in (tree.START, tree.END, tree.END_OR_LAST_LINE):
        return
    yield pattern
    match pattern:
        case tree.Sequence(inner) | tree.Either(inner):
            for part in inner:
                yield from _parts(part)
        case tree.Repeat(part) | tree.Look(part):
            yield from _parts(part)


def has_lookaround(pattern: Tree) -> bool:
    return any(isinstance(part, tree.Look) for part in _parts(pattern))


def may_have_many_states(pattern: Tree) -> bool:
    """Whether it looks around, or has a long run that can be under way from several starts at once."""
    if has_lookaround(pattern):
        return True
    repeats = [part for part in _parts(pattern) if isinstance(part, tree.Repeat)]
    is_anchored = isinstance(pattern, tree.Sequence) and pattern.items[:1] == (tree.START,)
    if is_anchored and all(run.low == run.high for run in repeats[:-1]):
        return False
    return max([tree.lengths(pattern)[0], *(run.high or run.low for run in repeats)]) >= _LONG_RUN


def rehearse(texts: Expr, sources: Sequence[str]) -> None:
    """Raises if the texts are too costly to follow. `sources` are the patterns for the error to name."""
    try:
        _kernel.Recognizer(_kernel.Program(texts)).rehearse()
    except LimitError:
        raise LimitError(
            f"an output could exceed the work limit at {' with '.join(f'/{s:.200}/' for s in sources)}.\n"
            "Anchor the pattern with ^, lower its counts, or drop a length, a lookaround or another pattern."
        ) from None
