"""An object's shape as a keyed list: its named keys, and classes of extra keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

from structgen.compilers import expr
from structgen.compilers.charsets import Spelling
from structgen.compilers.expr import Expr, Extra
from structgen.compilers.schema import strings
from structgen.compilers.schema.intersection import intersect
from structgen.compilers.schema.shapes import (
    ANYTHING,
    FALSE,
    KeyRule,
    Object,
    String,
    Term,
    Witness,
    conjoin,
)

if TYPE_CHECKING:
    from structgen.compilers.schema.emitter import Emitter

_ANY_KEY = String()


def emit(emitter: Emitter, shape: Object) -> Expr:
    form, properties, required = emitter.form, shape.properties, shape.required
    declared = [key for key in properties if key not in shape.undeclared]
    late = [key for key in required if key not in properties]
    keys = [*declared, *late, *[key for key in properties if key in shape.undeclared]]
    form.context.spend(len(keys) // 8)

    names = ANYTHING
    for term, _ in shape.names:
        names = conjoin(names, term)
    values = [
        emitter.value(shape.value(key)) if not names or form.admits_string(names, key) else expr.NOTHING
        for key in keys
    ]
    words = expr.words([strings.quoted(key)[1:] for key in keys])

    witness = _sole_witness(emitter, shape)
    # A later duplicate of a key would replace the witness's value, or fake the count.
    distinct = witness is not None and bool(witness.rule.term)
    spell: Spelling | None = None
    if distinct or shape.low > len(required) + 1 or (witness and shape.low):
        spell = strings.canonical
    elif keys or witness or names or any(rule.pattern or rule.unless for rule in shape.rules):
        spell = strings.spelling_apart_from(keys)
    extras = _extras(emitter, shape, names, witness, spell)
    if keys:
        extras = [extra._replace(key=expr.minus(extra.key, words)) for extra in extras]

    lists = []
    optional = [extra for extra in extras if not extra.required]
    for owed in [[extra] for extra in extras if extra.required] if witness else [[]]:
        lists.append(
            expr.keyed_list(
                emitter.syntax.members,
                words,
                values,
                [key in required for key in keys],
                optional + owed,
                ordered=0 if emitter.any_order else len(declared),
                late=0 if emitter.any_order else len(late),
                low=shape.low,
                high=shape.high,
                distinct=distinct,
            )
        )
    return expr.concat(emitter.syntax.open_object, expr.union(*lists))


def _sole_witness(emitter: Emitter, shape: Object) -> Witness | None:
    """The one condition that some extra key must meet."""
    if not shape.witnesses:
        return None
    demands = {(*witness.rule[:3], witness.name): witness for witness in shape.witnesses}
    if len(demands) > 1:  # "some extra key" follows from any other
        demands.pop((None, (), ANYTHING, ANYTHING), None)
    first, *others = demands.values()
    for other in others:
        keyword = "patternProperties" if other.rule.pattern else "additionalProperties"
        emitter.form.context.unsupported(
            other.rule.place,
            "propertyNames" if other.name else keyword,
            'it is negated, by "not", "if" or "oneOf", together with another rule for unnamed keys',
        )
    return first


def _key_classes(emitter: Emitter, rules: tuple[KeyRule, ...]) -> list[String]:
    """Splits the keys so that each rule covers all of a class or none of it."""
    classes = [_ANY_KEY]
    patterns = dict.fromkeys(p for rule in rules for p in (rule.pattern, *rule.unless) if p)
    for pattern in patterns:
        sides = (String(patterns=(pattern,)), String(off_patterns=(pattern,)))
        split = [intersect(keys, side) for keys in classes for side in sides]
        classes = [keys for keys in split if isinstance(keys, String)]
        if len(patterns) > 1:
            emitter.form.context.spend(len(classes) * (20 + 5 * len(patterns)))
            classes = [keys for keys in classes if not strings.is_empty(keys)]
    return classes


def _covers(rule: KeyRule, keys: String) -> bool:
    matched = keys.patterns
    return (not rule.pattern or rule.pattern in matched) and not any(p in matched for p in rule.unless)


def _extras(
    emitter: Emitter, shape: Object, names: Term, witness: Witness | None, spell: Spelling | None
) -> list[Extra]:
    def spelled(keys: String, name: Term) -> Expr:
        if not name:
            return strings.closed(keys, spell)
        allowed = [intersect(keys, s) for s in emitter.form.shapes(name) if isinstance(s, String)]
        return expr.union(*[strings.closed(s, spell) for s in allowed if isinstance(s, String)])

    extras = []
    for keys in _key_classes(emitter, (*shape.rules, witness.rule) if witness else shape.rules):
        term = ANYTHING
        for rule in shape.rules:
            if _covers(rule, keys):
                term = conjoin(term, rule.term)
        if FALSE in term:
            continue
        key, value = spelled(keys, names), emitter.value(term)
        if witness and _covers(witness.rule, keys):
            if witness.name:
                marked = spelled(keys, conjoin(names, witness.name))
                extras.append(Extra(expr.minus(key, marked), value))
                key = marked
            extras.append(Extra(key, emitter.value(conjoin(term, witness.rule.term)), required=True))
        extras.append(Extra(key, value))
    return extras
