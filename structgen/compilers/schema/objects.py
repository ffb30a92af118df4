"""An object's shape as a keyed list: its named keys, and classes of extra keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

from structgen.compilers import expr
from structgen.compilers.charsets import Spelling
from structgen.compilers.expr import Expr, Extra
from structgen.compilers.schema import strings
from structgen.compilers.schema.intersection import intersect
from structgen.compilers.schema.shapes import (
    ANY_STRING,
    ANYTHING,
    FALSE,
    NEVER,
    KeyRule,
    Object,
    String,
    Term,
    Witness,
    conjoin,
)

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
    words = expr.words([strings.quoted(key)[1:] for key in terms])
    values, needed = [*map(emitter.value, terms.values())], [*map(required.__contains__, terms)]

    witness = _sole_witness(emitter, shape) if shape.witnesses else None
    # A later duplicate of a key would replace the witness's value, or fake the count.
    distinct = witness is not None and bool(witness.rule.term)
    spell: Spelling | None = None
    if distinct or shape.low > len(required) + 1 or (witness and shape.low):
        spell = strings.canonical
    elif terms or witness or names or any(rule.pattern or rule.unless for rule in shape.rules):
        spell = strings.spelling_apart_from([*terms, *_listed_names(emitter, names, witness)])
    optional: list[Extra] = []
    witnesses: list[Extra] = []
    for key, value, is_witness in () if shape.is_closed else _extras(emitter, shape, names, witness, spell):
        (witnesses if is_witness else optional).append(Extra(expr.minus(key, words), value, is_witness))

    if emitter.any_order:
        declared = late = 0
    lists = [
        expr.keyed_list(
            emitter.syntax.members, words, values, needed, extras,
            ordered=declared, late=late, low=shape.low, high=shape.high, distinct=distinct,
        )
        for extras in ([[*optional, one] for one in witnesses] if witness else [optional])
    ]  # fmt: skip
    return expr.concat(emitter.syntax.open_object, expr.union(*lists))


def _listed_names(emitter: Emitter, names: Term, witness: Witness | None) -> list[str]:
    """The texts that "propertyNames" singles out, which a second spelling must not get around."""
    terms = [term for term in (names, witness and conjoin(names, witness.name)) if term]
    shapes = [shape for term in terms for shape in emitter.form.shapes(term) if isinstance(shape, String)]
    return [text for shape in shapes for text in (*shape.banned, *(shape.values or ()))]


def _sole_witness(emitter: Emitter, shape: Object) -> Witness:
    """The one condition that some extra key must meet."""
    demands = {(w.rule.pattern, w.rule.unless, w.rule.term, w.name): w for w in shape.witnesses}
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
    classes = [ANY_STRING]
    patterns = {p: None for rule in rules for p in (rule.pattern, *rule.unless) if p}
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

    if not shape.rules and not witness:
        return [Extra(spelled(ANY_STRING, names), emitter.value(ANYTHING))]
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
