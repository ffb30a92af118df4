"""Writes an array with "uniqueItems" as an expression.

The kernel's keyed list (see `expr.keyed_list`) can already keep an object's keys from repeating. So an array
without repeats is written as a keyed list whose keys are the items, and whose values are empty.
"""

from __future__ import annotations

from structgen.compilers import expr
from structgen.compilers.expr import Expr, Extra
from structgen.compilers.schema import numbers, strings
from structgen.compilers.schema.shapes import Array, Boolean, Contains, Null, Number, Shape, String, conjoin
from structgen.compilers.schema.value_emitter import ValueEmitter

# Required items that have schemas of their own may compete for the same values. Each such item doubles the
# work of finding out whether they can all differ, so their number is limited.
MAX_REQUIRED_PREFIX = 6


def emit(emitter: ValueEmitter, shape: Array) -> Expr | None:
    """The items and the closing bracket, or None if "uniqueItems" is relaxed."""
    if not shape.prefix and not shape.contains and (listed := _listed_items(emitter, shape)):
        return listed
    if reason := _why_unsupported(shape):
        _refuse(emitter, shape, reason)
        return None
    # To see whether enough different items exist, the kernel lists the shortest ones. It can do that only
    # for an item that is a finished program.
    emit_item = emitter.unique_item_program if shape.low > 1 or shape.contains else emitter.unique_item
    # Each kind of item has a term, and the `meets` and `place` of its `Extra`. A "contains" is a demand.
    kinds = [(term, 0, place) for place, term in enumerate((*shape.prefix, shape.rest))]
    kinds += [(conjoin(shape.rest, wanted.term), 1, 0) for wanted in shape.contains]
    extras = []
    for term, meets, place in kinds:
        if (key := emit_item(term)) is None:
            _refuse(emitter, shape, 'the array can hold itself, and has "contains" or needs two items')
            return None
        extras.append(Extra(key, expr.EMPTY, meets, place))
    return expr.keyed_list(
        emitter.syntax.items, expr.NOTHING, [], [], extras,
        low=shape.low, high=shape.high, distinct=True, demands=len(shape.contains),
        quote=emitter.syntax.item_quote,
    )  # fmt: skip


def _why_unsupported(shape: Array) -> str | None:
    """The reason that "uniqueItems" can't be enforced beside the array's other keywords, if there is one."""
    if min(len(shape.prefix), shape.low) > MAX_REQUIRED_PREFIX:
        return f"more than {MAX_REQUIRED_PREFIX} required items have schemas of their own"
    match shape.contains:
        case []:
            return None
        case [Contains(low=1, high=None, start=0)] if not shape.prefix:
            return None
    return 'beside it, only one plain "contains" is enforced, with no counts and no prefix'


def _refuse(emitter: ValueEmitter, shape: Array, reason: str) -> None:
    assert shape.unique
    emitter.form.context.unsupported(shape.unique, "uniqueItems", reason, "Remove it")


def _listed_items(emitter: ValueEmitter, shape: Array) -> Expr | None:
    """The items and the closing bracket if the item's values can be listed as fixed words, or else None.

    The kernel then needs only one bit to remember that a value was used, however many values there are.
    """
    texts: dict[bytes, bytes | None] = {}
    for item in emitter.form.shapes(shape.rest):
        if (spellings := emitter.listed_spellings(item)) is None:
            return None
        texts |= spellings
    aliases = {index: alias for index, alias in enumerate(texts.values()) if alias}
    return expr.keyed_list(
        emitter.syntax.items, expr.words([*texts, *aliases.values()]),
        [expr.EMPTY] * len(texts), [False] * len(texts),
        low=shape.low, high=shape.high, aliases=list(aliases),
    )  # fmt: skip


def json_spellings(shape: Shape) -> dict[bytes, bytes | None] | None:
    """What `ValueEmitter.listed_spellings` gives in JSON."""
    match shape:
        case Null():
            return {b"null": None}
        case Boolean(values):
            return {b"true" if value else b"false": None for value in values}
        case Number(values=[*values]):
            if any(numbers.has_many_spellings(value, shape.integer) for value in values):
                return None
            return dict.fromkeys(map(numbers.plain_spelling, values))
        case String(values=listed) if listed is not None:
            texts = strings.distinct_values(shape)
            escaped = {index: strings.QUOTE + text for index, text in strings.ascii_spellings(texts).items()}
            return {strings.quoted(text): escaped.get(index) for index, text in enumerate(texts)}
    return None
