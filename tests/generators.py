"""Random regexes, schemas and values, from small pools so that they meet each other often."""

import os
import random

import structgen
from structgen import JsonSchema, Regex

# A longer run: STRUCTGEN_TEST_SCALE=50 pytest tests/compilers tests/guides
SCALE = int(os.environ.get("STRUCTGEN_TEST_SCALE", "1"))


def seeds(count):
    return range(count * SCALE)


_ATOMS = ["a", "b", "é", " ", "[ab]", "[^a]", ".", r"\w", r"\W", r"\s", r"\n", "(?i:A)", "[a-é]", "(?s:.)"]
_ASSERTIONS = ["^", "$", r"\b", r"\B", r"\Z", "(?m:^)", "(?m:$)", "(?<=a)", "(?<![ab] )", r"(?<=\ba)"]
_COUNTS = ["*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}", "*?"]


def random_regex(rng, depth=3, looks=True):
    def inner():
        return random_regex(rng, depth - 1, looks)

    kind = rng.randrange(8) if depth else rng.choice([0, 0, 0, 7])
    if kind in (1, 2, 3):
        return inner() + inner()
    if kind == 4:
        return f"(?:{inner()}|{inner()})"
    if kind in (5, 6):
        return f"(?:{inner()}){rng.choice(_COUNTS)}"
    if kind == 7 and looks:
        return f"(?{rng.choice('=!')}{inner()})" if depth and rng.random() < 0.6 else rng.choice(_ASSERTIONS)
    return rng.choice(_ATOMS)


_KEYS = ["a", "b", "c", "ab"]
_SCALARS = [None, True, False, 0, 1, 2, 3, -1, 6, 1.5, 0.25, -2.5, "", "a", "b", "ab", "abc", "é", "1"]
_TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
_PATTERNS = ["^a", "b$", "^[ab]*$", "b", "^.$", r"^\w+$", "^(ab|c)$"]


def random_value(rng, depth=2):
    kind = rng.randrange(4) if depth else 0
    if kind == 2:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind == 3:
        return {key: random_value(rng, depth - 1) for key in rng.sample([*_KEYS, "x"], rng.randrange(4))}
    return rng.choice(_SCALARS)


def random_schema(rng, depth=3):
    return {"$defs": {"shared": _subschema(rng, 1, False)}, "allOf": [_subschema(rng, depth, False)]}


def _subschema(rng, depth, may_recurse):
    if rng.random() < 0.08:
        return rng.random() < 0.6

    def beside():
        return _subschema(rng, depth - 1, may_recurse)

    def inside():
        return _subschema(rng, depth - 1, True)

    def count():
        return rng.randrange(4)

    def bound():
        return rng.choice([0, 1, 2, -1, 1.5, 10])

    leaves = {
        "number": {
            **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], bound),
            "multipleOf": lambda: rng.choice([2, 3, 0.5, 0.25, 1.5]),
        },
        "string": {"minLength": count, "maxLength": count, "pattern": lambda: rng.choice(_PATTERNS)},
        "array": {"minItems": count, "maxItems": count, "uniqueItems": lambda: True},
        "object": {
            "minProperties": count,
            "maxProperties": count,
            "required": lambda: rng.sample(_KEYS, count()),
        },
    }
    nested = {
        "array": {
            **dict.fromkeys(["items", "contains", "unevaluatedItems"], inside),
            **dict.fromkeys(["minContains", "maxContains"], count),
            "prefixItems": lambda: [inside() for _ in range(rng.randint(1, 2))],
        },
        "object": {
            **dict.fromkeys(["additionalProperties", "unevaluatedProperties", "propertyNames"], inside),
            "properties": lambda: {key: inside() for key in rng.sample(_KEYS, rng.randint(1, 3))},
            "patternProperties": lambda: {rng.choice(_PATTERNS): inside() for _ in range(rng.randint(1, 2))},
            "dependentRequired": lambda: {rng.choice(_KEYS): rng.sample(_KEYS, 1)},
            "dependentSchemas": lambda: {rng.choice(_KEYS): beside()},
        },
    }
    general = {
        "type": lambda: rng.sample(_TYPES, rng.randint(1, 3)),
        "enum": lambda: [random_value(rng, 1) for _ in range(rng.randint(1, 5))],
        "const": lambda: random_value(rng, 1),
    }
    if may_recurse:
        general["$ref"] = lambda: rng.choice(["#", "#/$defs/shared"])
    if depth > 0:
        general |= dict.fromkeys(
            ["allOf", "anyOf", "oneOf"], lambda: [beside() for _ in range(rng.randint(2, 3))]
        )
        general["not"] = beside

    kind = rng.choice(["number", "string", "array", "object", "object"])
    makers = leaves[kind] | (nested.get(kind, {}) if depth > 0 else {})
    schema = {name: makers[name]() for name in rng.sample(sorted(makers), rng.randint(0, 3))}
    if rng.random() < 0.5:
        schema["type"] = "integer" if kind == "number" and rng.random() < 0.5 else kind
    schema |= {name: general[name]() for name in rng.sample(sorted(general), rng.choice([0, 0, 1, 1, 2]))}
    if depth > 0 and rng.random() < 0.2:
        schema |= {"if": beside(), "then": beside(), "else": beside()}
    return schema


def random_guides(kind, vocabulary):
    """Yields guides for random regexes or schemas, each with the random generator that made it."""
    for seed in seeds(40):
        rng = random.Random(seed)
        order = rng.choice(["declared", "any"])
        output = (
            Regex(random_regex(rng)) if kind == "regex" else JsonSchema(random_schema(rng), key_order=order)
        )
        try:
            guide = structgen.compile(output, vocabulary)
        except structgen.StructgenError:
            continue
        yield guide, rng
