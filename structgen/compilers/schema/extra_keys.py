"""Describes an object's extra keys: those that its schema does not name.

"patternProperties", "additionalProperties" and "propertyNames" are rules about such keys. The keys are split
into classes, so that the same rules apply to all the keys of a class.

Negating a rule makes a demand: the object must have some extra key that breaks the rule. One member may meet
several demands, so a class gets one `Extra` for each set of demands that its members can meet.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from functools import reduce

from structgen import _kernel
from structgen.compilers import expr
from structgen.compilers.expr import Expr, Extra
from structgen.compilers.quotes.kinds import TEXT
from structgen.compilers.schema import strings
from structgen.compilers.schema.intersection import intersect
from structgen.compilers.schema.shapes import (
    ANY_STRING,
    ANYTHING,
    FALSE,
    KeyRule,
    Object,
    String,
    Term,
    Witness,
    conjoin,
)
from structgen.compilers.schema.value_emitter import ValueEmitter
from structgen.errors import UnsupportedError

# Demands are limited, because each one doubles both the kinds of member and the ways to share the demands
# among the members.
MAX_DEMANDS = 6


def of_object(
    emitter: ValueEmitter, shape: Object, names: Term, named: Collection[str], words: Expr
) -> tuple[list[Extra], int]:
    """The kinds of extra member that an object may have, and the number of demands on them.

    `names` is what "propertyNames" asks of every key. `named` has the keys that the schema names, and `words`
    has their spellings. An extra key must not spell one of those, or it would escape that key's schema. Each
    key's expression includes its closing quote.
    """
    # Nearly all objects allow either any extra key or no extra key, so those two cases skip the classes.
    if not (shape.witnesses or shape.rules or names):
        key = emitter.keys.without(
            emitter.keys.closed(ANY_STRING, strings.usual if named else None), named, words
        )
        return [Extra(expr.lexeme(key), emitter.value(ANYTHING))], 0
    if not shape.witnesses and shape.is_closed:
        return [], 0
    keys = _ExtraKeys(emitter, shape, names, has_named_keys=bool(named))
    extras = [
        Extra(expr.lexeme(emitter.keys.without(extra.key, named, words)), extra.value, extra.meets)
        for extra in keys.extras()
    ]
    return extras, len(keys.demands)


class _ExtraKeys:
    """Splits one object's extra keys into classes."""

    def __init__(self, emitter: ValueEmitter, shape: Object, names: Term, has_named_keys: bool) -> None:
        self._emitter, self._form, self._shape, self._names = emitter, emitter.form, shape, names
        self.demands = self._demands() if shape.witnesses else []
        self._rules = (*shape.rules, *(demand.rule for demand in self.demands))
        has_patterns = any(rule.pattern or rule.unless for rule in self._rules)
        # Keys that must be told apart by their text all need the same spellings.
        self._spell = strings.usual if has_named_keys or has_patterns or names or self.demands else None

    def _demands(self) -> list[Witness]:
        """The object's witnesses without duplicates. Any beyond `MAX_DEMANDS` are refused or relaxed."""
        unique = {(w.rule.pattern, w.rule.unless, w.rule.term, w.name): w for w in self._shape.witnesses}
        demands = list(unique.values())
        for demand in demands[MAX_DEMANDS:]:
            keyword = "patternProperties" if demand.rule.pattern else "additionalProperties"
            self._form.context.unsupported(
                demand.rule.place,
                "propertyNames" if demand.name else keyword,
                f'it is negated, by "not", "if" or "oneOf", with {MAX_DEMANDS} other rules for unnamed keys',
            )
        return demands[:MAX_DEMANDS]

    def extras(self) -> Iterator[Extra]:
        """For each class, a plain member that meets no demand, and then the members that meet some."""
        if self._shape.is_closed:
            return
        for keys in self._classes_by_pattern():
            term = ANYTHING
            for rule in self._shape.rules:
                if _covers(rule, keys):
                    term = conjoin(term, rule.term)
            if FALSE in term:
                continue
            for key, demand_indexes in self._classes_by_name(keys):
                yield Extra(key, self._emitter.value(term))
                yield from self._meeting_demands(key, term, demand_indexes)

    def _classes_by_pattern(self) -> list[String]:
        """Splits the keys so that each rule's patterns cover all of a class or none of it."""
        classes = [ANY_STRING]
        patterns = {p: None for rule in self._rules for p in (rule.pattern, *rule.unless) if p}
        for pattern in patterns:
            sides = (String(patterns=(pattern,)), String(off_patterns=(pattern,)))
            split = [intersect(keys, side) for keys in classes for side in sides]
            classes = [keys for keys in split if isinstance(keys, String)]
            if len(patterns) > 1:
                self._form.context.spend(len(classes) * (20 + 5 * len(patterns)))
                classes = [keys for keys in classes if not strings.is_empty(keys)]
        return classes

    def _classes_by_name(self, keys: String) -> list[tuple[Expr, list[int]]]:
        """Splits a class by what the demands ask of a key's text.

        Each part is an expression for its keys, with the indexes of the demands that those keys can meet.
        """
        classes: list[tuple[Expr, list[int]]] = [(self._spelled(keys, self._names), [])]
        for index, demand in enumerate(self.demands):
            if not _covers(demand.rule, keys):
                continue
            if not demand.name:
                classes = [(key, [*indexes, index]) for key, indexes in classes]
                continue
            named = self._spelled(ANY_STRING, demand.name)
            listed = [text for shape in self._strings(demand.name) for text in shape.values or ()]
            inside = [(expr.both(key, named), [*indexes, index]) for key, indexes in classes]
            outside = [(self._emitter.keys.without(key, listed, named), indexes) for key, indexes in classes]
            self._form.context.spend(len(classes) * 50)
            classes = [part for part in inside + outside if not _is_empty(part[0])]
        return classes

    def _meeting_demands(self, key: Expr, term: Term, indexes: list[int]) -> Iterator[Extra]:
        """A member for each set of the demands in `indexes` that one value can meet while it satisfies
        `term`.
        """
        # A demand that asks nothing of the value is met by any member of the class.
        free = [index for index in indexes if not self.demands[index].rule.term]
        costly = [index for index in indexes if index not in free]
        for count in range(0 if free else 1, len(costly) + 1):
            for chosen in itertools.combinations(costly, count):
                self._form.context.spend(4)
                value = reduce(conjoin, [self.demands[index].rule.term for index in chosen], term)
                if not self._form.is_empty(value):
                    meets = sum(1 << index for index in (*free, *chosen))
                    yield Extra(key, self._emitter.value(value), meets)

    def _strings(self, term: Term) -> list[String]:
        """The shapes of the strings that a term allows."""
        return [shape for shape in self._form.shapes(term) if isinstance(shape, String)]

    def _spelled(self, keys: String, name: Term) -> Expr:
        """The texts of the keys in a class that also satisfy `name`, each with its closing quote."""
        shared = [intersect(keys, shape) for shape in self._strings(name)] if name else [keys]
        allowed = [shape for shape in shared if isinstance(shape, String)]
        for shape in allowed:
            strings.check_cost(shape)
            if shape.quote and shape.quote.kind != TEXT:
                raise UnsupportedError(
                    f"the converted quote at {shape.quote.place.path} can't be a key.\nUse a list of objects."
                )
        return expr.union(
            *[self._emitter.keys.closed(shape, self._spell, is_compared=True) for shape in allowed]
        )


def _covers(rule: KeyRule, keys: String) -> bool:
    """Whether a rule applies to a class of keys that `_classes_by_pattern` made."""
    matched = keys.patterns
    return (not rule.pattern or rule.pattern in matched) and not any(p in matched for p in rule.unless)


def _is_empty(key: Expr) -> bool:
    return _kernel.Recognizer(_kernel.Program(key)).is_empty()
