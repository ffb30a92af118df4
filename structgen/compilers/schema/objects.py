"""Writes an object's shape as an expression.

An object becomes the kernel's keyed list (see `expr.keyed_list`). The keys that the schema names are the
list's fixed words. Any other key is an extra key, which `extra_keys` describes by an expression.
"""

from __future__ import annotations

from structgen.compilers import expr
from structgen.compilers.expr import Expr, Extra
from structgen.compilers.schema import extra_keys, strings
from structgen.compilers.schema.shapes import ANYTHING, NEVER, Object, conjoin
from structgen.compilers.schema.value_emitter import ValueEmitter


def emit(emitter: ValueEmitter, shape: Object) -> Expr:
    """The texts of the objects that have a shape."""
    terms, required = shape.properties, shape.required
    declared, late = len(terms) - len(shape.undeclared), 0
    # The keyed list takes its keys in three groups: the declared properties, which keep their order; the
    # "late" keys, which are required without being properties; and the keys that may stand anywhere.
    if shape.undeclared or not required.keys() <= terms.keys():
        keys = [key for key in terms if key not in shape.undeclared]
        keys += [key for key in required if key not in terms]
        late = len(keys) - declared
        keys += [key for key in terms if key in shape.undeclared]
        terms = {key: shape.value(key) for key in keys}
    emitter.form.context.spend(len(terms) // 8)

    # "propertyNames" applies to named keys too. A key that fails it stays listed, with no possible value.
    names = ANYTHING
    for term, _ in shape.names:
        names = conjoin(names, term)
    if names:
        terms = {
            key: term if emitter.form.admits_string(names, key) else NEVER for key, term in terms.items()
        }
    # A key beyond ASCII has a second spelling, with escapes.
    aliases = strings.ascii_spellings(terms)
    words = expr.words([*strings.closed_texts(terms), *aliases.values()])
    values = list(map(emitter.value, terms.values()))
    needed = [key in required for key in terms]

    unnamed, demands = extra_keys.of_object(emitter, shape, names, has_named_keys=bool(terms))
    # An extra key must not spell a named key, or it would escape that key's schema.
    extras = [
        Extra(expr.lexeme(strings.without(extra.key, terms, words)), extra.value, extra.meets)
        for extra in unnamed
    ]
    # When JSON is parsed, a repeated key replaces the earlier value. So extra keys must be distinct wherever
    # that could drop an entry of a map, hide the member that meets a demand, or fake "minProperties".
    is_map = bool(shape.rules or names)
    distinct = emitter.style.distinct_keys or is_map or bool(demands) or shape.low > len(required) + 1
    if emitter.style.any_order:
        declared = late = 0
    members = expr.keyed_list(
        emitter.syntax.members, words, values, needed, extras,
        ordered=declared, late=late, low=shape.low, high=shape.high,
        distinct=distinct and bool(extras), demands=demands, aliases=list(aliases),
    )  # fmt: skip
    return expr.concat(emitter.syntax.open_object, members)
