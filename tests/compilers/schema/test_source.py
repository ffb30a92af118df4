"""A constraint's copy of its schema must be what a round trip through JSON text would give."""

import collections
import enum
import json
import pickle
import random
import sys
import tracemalloc

import pytest
from generators import random_schema, seeds
from support import judge

import structgen
from structgen import JsonSchema, _kernel
from structgen.compilers.schema.source import MAX_SCHEMA_CHARACTERS, Source


class Colour(str, enum.Enum):
    RED = "red"


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


PLAIN = [None, True, -(2**63), 1e300, -0.0, float("inf"), "", 'é"\0🦀', [], {}, {"": [{}]}, nested(50)]
NOT_PLAIN = [
    (1, 2),
    {1: "a", "1": "b", None: "c"},
    2**63,
    "\ud83e" + "\udd80",
    {"\ud800": 1},
    Colour.RED,
    {Colour.RED: 1},
    enum.IntEnum("Count", "ONE").ONE,
    collections.OrderedDict(a=1),
    nested(100),
]


@pytest.mark.parametrize("value", PLAIN + NOT_PLAIN, ids=lambda value: ascii(value)[:30])
def test_the_copy_equals_a_round_trip(value):
    schema = {"const": value}
    is_copied = _kernel.copy_plain(schema, MAX_SCHEMA_CHARACTERS) is not None
    assert is_copied == any(value is plain for plain in PLAIN)
    source, text = Source(schema), json.dumps(schema)
    assert repr(source.data) == repr(json.loads(text))
    assert source.text == text
    assert repr(source.data) == repr(json.loads(text))


@pytest.mark.parametrize("value", [*PLAIN, -1.2345678901234567e-300, "\0" * 99, {"\0": -(2**63)}], ids=repr)
def test_no_copy_is_made_of_data_whose_text_exceeds_the_limit(value):
    data = [value] * 50
    assert _kernel.copy_plain(data, len(json.dumps(data)) - 1) is None


def test_the_limit_on_size_counts_characters_of_text():
    assert judge(JsonSchema({"type": "null", "title": "a" * (MAX_SCHEMA_CHARACTERS // 2)}))("null")
    with pytest.raises(structgen.LimitError, match="characters exceeds"):
        JsonSchema({"title": "\0" * (MAX_SCHEMA_CHARACTERS // 6)})


def test_a_schema_that_is_not_json_is_refused_at_once():
    with pytest.raises(structgen.ConstraintError, match="not JSON"):
        JsonSchema({"enum": [{1, 2}]})
    schema = {}
    schema["items"] = schema
    with pytest.raises(structgen.LimitError, match="contains itself"):
        JsonSchema(schema)


def test_later_changes_to_the_callers_data_do_not_reach_the_constraint():
    schema, documents = {"items": {"$ref": "a"}}, {"a": {"enum": [1]}}
    constraint = JsonSchema(schema, documents=documents)
    schema["items"].clear()
    documents["a"]["enum"].append(2)
    assert judge(constraint)("[1]") and not judge(constraint)("[2]")


def test_one_dict_in_two_places_is_two_subschemas():
    """Nodes are found by the `id` of their subschema, and this one has a different base in each place."""
    shared = {"$ref": "#/$defs/x"}
    first, second = (
        {"$id": f"urn:{kind}", "$defs": {"x": {"type": kind}}, "items": shared} for kind in ("null", "string")
    )
    matches = judge(JsonSchema({"prefixItems": [first, second]}))
    assert matches('[[null], ["a"]]')
    assert not matches("[[null], [null]]") and not matches('[["a"], ["a"]]')


def test_compiling_leaves_the_copy_as_it_was():
    for seed in seeds(200):
        schema = random_schema(random.Random(seed))
        constraint = JsonSchema(schema, unsupported="relax")
        try:
            judge(constraint)
        except structgen.StructgenError:
            continue
        assert constraint == JsonSchema(json.dumps(schema), unsupported="relax")
        assert pickle.loads(pickle.dumps(constraint)) == constraint


def test_a_constraint_in_a_cache_takes_about_the_memory_of_its_text():
    schema = {"examples": [{"a": []}] * 10_000}
    tracemalloc.start()
    try:
        cache = {JsonSchema(schema)}
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert cache and held < 2 * len(json.dumps(schema))


def test_the_kernel_keeps_no_reference_to_the_data():
    text, inner = "".join(["te", "xt"]), []
    before = sys.getrefcount(text), sys.getrefcount(inner)
    for last in (None, ()):
        _kernel.copy_plain([text, {text: text, "inner": inner}, last], MAX_SCHEMA_CHARACTERS)
    _kernel.find_members([{text: inner}], frozenset({text}))
    assert (sys.getrefcount(text), sys.getrefcount(inner)) == before


@pytest.mark.parametrize(
    ("member", "flag"),
    [
        ({"nullable": True}, "has_nullable"),
        ({"nullable": 1}, None),
        ({"unevaluatedItems": False}, "has_unevaluated"),
        ({"unevaluatedProperties": {}}, "has_unevaluated"),
        ({"$dynamicRef": "#a"}, "has_dynamic_reference"),
        ({"$recursiveRef": "#"}, "has_dynamic_reference"),
        ({"$ref": "https://json-schema.org/draft/2020-12/schema"}, "has_dynamic_reference"),
        ({"$ref": "#"}, None),
        ({"$ref": {}}, None),
        ({"title": "unevaluatedItems"}, None),
    ],
    ids=str,
)
@pytest.mark.parametrize("sequence", [list, tuple])
def test_a_rare_feature_is_noticed_at_any_depth(member, flag, sequence):
    source = Source({"allOf": sequence([True, {"$ref": {"items": member}}])})
    flags = ("has_nullable", "has_unevaluated", "has_dynamic_reference")
    assert [name for name in flags if getattr(source, name)] == ([flag] if flag else [])
