"""Constraints at and past the limits."""

import functools
import json

from structgen import Choice, JsonSchema, Regex


def nested(levels, wrap):
    return functools.reduce(lambda inner, _: wrap(inner), range(levels), {"type": "integer"})


def chained(levels, wrap):
    links = {f"d{n}": wrap({"$ref": f"#/$defs/d{n + 1}"}) for n in range(levels)}
    return {"$defs": links | {f"d{levels}": {"type": "integer"}}, "$ref": "#/$defs/d0"}


def array_of(item):
    return {"type": "array", "items": item, "minItems": 1}


def two_way(n):
    return {"oneOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]}


def tagged(n):
    return {"type": "object", "properties": {"kind": {"const": f"k{n}"}}, "required": ["kind"]}


def wide_object(count):
    return {
        "type": "object",
        "properties": {f"k{n}": {"type": "string", "maxLength": n} for n in range(count)},
    }


def with_itself():
    schema = {}
    schema["items"] = schema
    return schema


PAST_A_LIMIT = {
    "10,000 levels of arrays": (lambda: nested(10_000, array_of), "limit on nesting"),
    "10,000 levels of JSON text": (
        lambda: JsonSchema('{"not":' * 10_000 + "{}" + "}" * 10_000),
        "limit on nesting",
    ),
    "10,000 chained references": (lambda: chained(10_000, lambda link: link), "limit of 100 levels"),
    "10,000 levels of groups": (lambda: Regex("(" * 10_000 + ")" * 10_000), "limit of 100 levels"),
    "a dict that holds itself": (with_itself, "contains itself"),
    "a $ref cycle": (lambda: {"$defs": {"a": {"$ref": "#"}}, "$ref": "#/$defs/a"}, "refers to itself"),
    "40 chained oneOfs": (
        lambda: {"type": "object", "allOf": [*map(two_way, range(40))]},
        "limit of .* steps",
    ),
    "40 key patterns": (
        lambda: {"patternProperties": {f"x{n}y": {"const": n} for n in range(40)}},
        "limit of",
    ),
    "a 20 MB schema": (lambda: {"description": "x" * 20_000_000}, "limit of 16,000,000"),
    "a 4 GB output": (lambda: Regex("((a{2000}){2000}){1000}"), "limit of 2 GB"),
    "a hard intersection": (lambda: Regex("(?![ab]*a[ab]{40}$)(?![ab]*b[ab]{40}$)[ab]{41,}"), "work limit"),
    "a hard lookbehind": (lambda: Regex("[ab]*(?<=a[ab]{40})"), "limit of .* steps"),
    "a million distinct keys": (lambda: {"type": "object", "minProperties": 1_000_000}, "work limit"),
    "a million counted items": (lambda: {"contains": {"const": 1}, "maxItems": 10**6}, "limit of .* steps"),
}

WITHIN_LIMITS = {
    "(a{1000}){1000}": (lambda: Regex("(a{1000}){1000}"), "a" * 1_000_000),
    "(a|b)*a(a|b){40}": (lambda: Regex("(a|b)*a(a|b){40}"), "ab" * 50 + "a"),
    "an enum of 100,000 strings": (lambda: {"enum": [f"item {n}" for n in range(100_000)]}, '"item 99999"'),
    "a choice of 100,000 strings": (lambda: Choice(f"item {n}" for n in range(100_000)), "item 7"),
    "10,000 levels by reference": (lambda: chained(10_000, array_of), "[" * 10_000 + "1" + "]" * 10_000),
    "300 levels of arrays": (lambda: nested(300, array_of), "[" * 300 + "1" + "]" * 300),
    "1,000 tagged alternatives": (lambda: {"oneOf": [*map(tagged, range(1000))]}, '{"kind": "k999"}'),
    "50,000 properties": (lambda: wide_object(50_000), '{"k7": "a", "k49999": ""}'),
    "a maxLength of 10^18": (lambda: {"type": "string", "maxLength": 10**18}, '"a"'),
    "1,000 unique strings": (
        lambda: {"items": {"type": "string"}, "uniqueItems": True},
        json.dumps([f"s{n}" for n in range(1000)]),
    ),
}
