"""An object's shape as a keyed list: its named keys, and its extra keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

from structgen.compilers import expr
from structgen.compilers.expr import Expr, Extra
from structgen.compilers.schema import extra_keys, strings
from structgen.compilers.schema.shapes import ANYTHING, NEVER, Object, conjoin

if TYPE_CHECKING:
    from structgen.compilers.schema.emitter import Emitter


def emit(emitter: Emitter, shape: Object) -> Expr:
    terms, required = shape.properties, shape.required
    declared, late = len(terms) - len(shape.undeclared), 0
    if shape.undeclared or not required.keys() <= terms.keys():
        keys = [key for key in terms if key not in shape.undeclared]
        keys += [key for key in required if key not in terms]
        late = len(keys) - declared
        keys += [key for key in terms if key in shape.undeclared]
        terms = {key: shape.value(key) for key in keys}
    emitter.form.context.spend(len(terms) // 8)

    names = ANYTHING
    for term, _ in shape.names:
        names = conjoin(names, term)
    if names:
        terms = {
            key: term if emitter.form.admits_string(names, key) else NEVER for key, term in terms.items()
        }
    aliases = strings.ascii_spellings(terms)
    words = expr.words([*strings.closed_texts(terms), *aliases.values()])
    values, needed = [*map(emitter.value, terms.values())], [*map(required.__contains__, terms)]

    unnamed, demands = extra_keys.of_object(emitter, shape, names, has_named_keys=bool(terms))
    extras = [
        Extra(expr.lexeme(strings.without(extra.key, terms, words)), extra.value, extra.meets)
        for extra in unnamed
    ]
    # A repeated key replaces the first one's value. That would lose an entry of a map, hide the member that
    # meets a demand, or fake the count.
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
