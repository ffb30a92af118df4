"""Writes an object's shape as an expression.

An object becomes the kernel's keyed list (see `expr.keyed_list`). The keys that the schema names are the
list's fixed words. Any other key is an extra key, which `extra_keys` describes by an expression.
"""

from __future__ import annotations

from structgen.compilers import expr
from structgen.compilers.expr import Expr
from structgen.compilers.schema import extra_keys
from structgen.compilers.schema.shapes import ANYTHING, NEVER, Object, Term, conjoin
from structgen.compilers.schema.value_emitter import ValueEmitter


def emit(emitter: ValueEmitter, shape: Object) -> Expr:
    """The texts of the objects that have a shape."""
    terms, required = shape.properties, shape.required
    declared, late = len(terms), 0
    if shape.undeclared or not required.keys() <= terms.keys():
        terms, declared, late = _grouped(shape)
    emitter.form.context.spend(len(terms) // 8)

    # "propertyNames" applies to named keys too. A key that fails it stays listed, with no possible value.
    names = ANYTHING
    for term, _ in shape.names:
        names = conjoin(names, term)
    values, needed = [], []
    for key, term in terms.items():
        is_allowed = not names or emitter.form.admits_string(names, key)
        values.append(emitter.member(key, term if is_allowed else NEVER))
        needed.append(key in required)
    # A key beyond ASCII has a second spelling, with escapes.
    texts, aliases = emitter.keys.closed_spellings(terms)
    words = expr.words(texts)

    extras, demands = extra_keys.of_object(emitter, shape, names, terms, words)
    # When JSON is parsed, a repeated key replaces the earlier value. So extra keys must be distinct wherever
    # that could drop an entry of a map, hide the member that meets a demand, or fake "minProperties".
    is_map = bool(shape.rules or names)
    distinct = emitter.style.distinct_keys or is_map or demands > 0 or shape.low > len(required) + 1
    if emitter.style.any_order:
        declared = late = 0
    members = expr.keyed_list(
        emitter.syntax.members, words, values, needed, extras,
        ordered=declared, late=late, low=shape.low, high=shape.high,
        distinct=distinct and bool(extras), demands=demands, aliases=aliases, quote=emitter.syntax.key_quote,
    )  # fmt: skip
    return expr.concat(emitter.syntax.open_object, members)


def _grouped(shape: Object) -> tuple[dict[str, Term], int, int]:
    """The terms of an object's named keys in the keyed list's three groups, and the first two groups' sizes.

    The groups are the declared properties, which keep their order; the "late" keys, which are required
    without being properties; and the keys that may stand anywhere.
    """
    declared = [key for key in shape.properties if key not in shape.undeclared]
    late = [key for key in shape.required if key not in shape.properties]
    anywhere = [key for key in shape.properties if key in shape.undeclared]
    return {key: shape.value(key) for key in (*declared, *late, *anywhere)}, len(declared), len(late)
