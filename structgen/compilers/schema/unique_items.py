"""An array without repeats, as a keyed list whose keys are the items and whose values are empty."""

from __future__ import annotations

from typing import TYPE_CHECKING

from structgen.compilers import expr
from structgen.compilers.expr import Expr, Extra
from structgen.compilers.schema import numbers, strings
from structgen.compilers.schema.shapes import Array, Boolean, Null, Number, Shape, String, Term, conjoin

if TYPE_CHECKING:
    from structgen.compilers.schema.emitter import Emitter

# Required items with schemas of their own may compete for values, and each one doubles the work to settle it.
MAX_REQUIRED_PREFIX = 6


def emit(emitter: Emitter, shape: Array) -> Expr | None:
    """The items and the closing bracket, or None if "uniqueItems" is relaxed."""
    if not shape.prefix and not shape.contains and (listed := _listed_items(emitter, shape)):
        return listed
    if reason := _why_unsupported(shape):
        _refuse(emitter, shape, reason)
        return None
    # To see whether enough items exist, the kernel lists the shortest ones.
    item = emitter.solved_unique_item if shape.low > 1 or shape.contains else emitter.unique_item
    kinds: list[tuple[Term, int, int]] = [(term, 0, n) for n, term in enumerate((*shape.prefix, shape.rest))]
    kinds += [(conjoin(shape.rest, wanted.term), 1, 0) for wanted in shape.contains]
    extras = []
    for term, meets, place in kinds:
        if (key := item(term)) is None:
            _refuse(emitter, shape, 'the array can hold itself, and has "contains" or needs two items')
            return None
        extras.append(Extra(key, expr.EMPTY, meets, place))
    return expr.keyed_list(
        emitter.syntax.items, expr.NOTHING, [], [], extras,
        low=shape.low, high=shape.high, distinct=True, demands=len(shape.contains),
    )  # fmt: skip


def _why_unsupported(shape: Array) -> str | None:
    if min(len(shape.prefix), shape.low) > MAX_REQUIRED_PREFIX:
        return f"more than {MAX_REQUIRED_PREFIX} required items have schemas of their own"
    match shape.contains:
        case []:
            return None
        case [(_, 1, None, 0)] if not shape.prefix:
            return None
    return 'beside it, only one plain "contains" is enforced, with no counts and no prefix'


def _refuse(emitter: Emitter, shape: Array, reason: str) -> None:
    assert shape.unique
    emitter.form.context.unsupported(shape.unique, "uniqueItems", reason, "Remove it")


def _listed_items(emitter: Emitter, shape: Array) -> Expr | None:
    """Items from a list of words take a bit each to remember, however many there are."""
    texts: dict[bytes, bytes | None] = {}
    for item in emitter.form.shapes(shape.rest):
        if (spellings := _spellings(item)) is None:
            return None
        texts |= spellings
    aliases = {index: alias for index, alias in enumerate(texts.values()) if alias}
    return expr.keyed_list(
        emitter.syntax.items, expr.words([*texts, *aliases.values()]),
        [expr.EMPTY] * len(texts), [False] * len(texts),
        low=shape.low, high=shape.high, aliases=list(aliases),
    )  # fmt: skip


def _spellings(shape: Shape) -> dict[bytes, bytes | None] | None:
    """Each value's text, with its second spelling if it has one. None if words can't hold the values."""
    match shape:
        case Null():
            return {b"null": None}
        case Boolean(values):
            return {b"true" if value else b"false": None for value in values}
        case Number(values=[*values]) if not any(
            numbers.has_many_spellings(v, shape.integer) for v in values
        ):
            return dict.fromkeys(map(numbers.plain_spelling, values))
        case String(values=texts) if texts is not None:
            escaped = {index: strings.QUOTE + text for index, text in strings.ascii_spellings(texts).items()}
            return {strings.quoted(text): escaped.get(index) for index, text in enumerate(texts)}
    return None
