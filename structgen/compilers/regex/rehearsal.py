"""Refuses, at compile time, an intersection of patterns that could exceed the work limit during an output.

A single pattern is always safe, because the kernel knows the length of its shortest completion without a
search. An intersection needs a search for each state that it reaches, and a pattern such as `a.{20}$` has a
million states. So a risky intersection is rehearsed: kernel/expressions/rehearsal.cpp follows it
through random texts, and measures that work.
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
    """The pattern and every node inside it, apart from anchors."""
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
    """Whether a pattern has a lookaround other than the anchors at a text's start and end."""
    return any(isinstance(part, tree.Look) for part in _parts(pattern))


def may_have_many_states(pattern: Tree) -> bool:
    """Whether a pattern is risky enough to rehearse.

    It is if it has a lookaround, or a long run of characters that can be under way from several starts at
    once.
    """
    if has_lookaround(pattern):
        return True
    repeats = [part for part in _parts(pattern) if isinstance(part, tree.Repeat)]
    # In an anchored pattern where only the last repeat varies in length, each run has only one start.
    is_anchored = isinstance(pattern, tree.Sequence) and pattern.items[:1] == (tree.START,)
    if is_anchored and all(run.low == run.high for run in repeats[:-1]):
        return False
    return max([tree.lengths(pattern)[0], *(run.high or run.low for run in repeats)]) >= _LONG_RUN


def rehearse(texts: Expr, sources: Sequence[str]) -> None:
    """Raises `LimitError` if `texts` is too costly to follow. The error names the patterns in `sources`."""
    try:
        _kernel.Recognizer(_kernel.Program(texts)).rehearse()
    except LimitError:
        raise LimitError(
            f"an output could exceed the work limit at {' with '.join(f'/{s:.200}/' for s in sources)}.\n"
            "Anchor the pattern with ^, lower its counts, or drop a length, a lookaround or another pattern."
        ) from None
