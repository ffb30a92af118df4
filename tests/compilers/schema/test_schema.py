"""A JSON Schema's options, drafts, references and errors.

`test_schema_properties` covers what the keywords mean.
"""

import itertools
import json
import random

import pytest
from support import byte_vocabulary, dumps, judge, tokens_needed, validator, walk

import structgen
from structgen import JsonSchema

INTEGER = {"type": "integer"}


def accepted(output, *texts):
    """Those of the texts that a constraint accepts, in order."""
    accepts = judge(output)
    return [text for text in texts if accepts(text)]


def compiled(output):
    return structgen.compile(output, byte_vocabulary())


def test_declared_order_is_properties_then_required_then_extra_keys():
    schema = {"allOf": [{"properties": {"a": INTEGER}}], "properties": {"b": INTEGER}, "required": ["r"]}
    good = ['{"a":1,"b":1,"r":1,"x":1}', '{"b":1,"r":1}', '{"r":1}']
    shuffled = ['{"b":1,"a":1,"r":1}', '{"r":1,"a":1}', '{"x":1,"b":1,"r":1}']
    never = ['{"a":1,"a":1,"r":1}', '{"a":1}', '{"r":1,"\\u0061":"x"}', '{"r":1,"a":"x"}']
    assert accepted(schema, *good, *shuffled, *never) == good
    assert accepted(JsonSchema(schema, key_order="any"), *good, *shuffled, *never) == good + shuffled


def test_whitespace_styles():
    value = {"a": [1, {"b": []}], "c": {}}
    compact, spaced = json.dumps(value, separators=(",", ":")), json.dumps(value)
    indented = [json.dumps(value, indent=indent) for indent in (0, 2, 8, "\t")]
    texts = [compact, spaced, *indented, indented[1].replace("\n", "\r\n"), '{ "a" : 1 }']
    assert accepted({}, *texts, "[" + " " * 200 + "]", "[" + "\n" * 9 + "]") == texts
    assert accepted(JsonSchema({}, whitespace="spaced"), *texts) == [spaced]
    assert accepted(JsonSchema({}, whitespace="compact"), *texts) == [compact]


def test_lengths_count_code_points_however_they_are_spelled():
    good = ['"🦀é"', json.dumps("🦀é"), r'"\/\u0041"', r'"\uD83E\uDD80\n"']
    bad = ['"🦀"', '"abc"', r'"\ud83eA"', r'"\udd80\ud83e"', '"a\t"', r'"a\x"']
    assert accepted({"type": "string", "minLength": 2, "maxLength": 2}, *good, *bad) == good


def test_a_respelled_text_does_not_escape_a_rule():
    assert not accepted({"properties": {"é": INTEGER}}, json.dumps({"é": "x"}))
    assert accepted({"properties": {"a": INTEGER}}, json.dumps({"é": "x"}))
    assert accepted({"properties": {"é": INTEGER}}, json.dumps({"é": 1}))
    assert accepted({"enum": ["é"]}, json.dumps("é"))
    assert accepted({"pattern": "^<é/$"}, r'"\u003c\u00E9\/"')
    assert not accepted({"not": {"const": "é"}}, json.dumps("é"))
    assert not accepted({"propertyNames": {"not": {"const": "é"}}}, json.dumps({"é": 1}))
    assert not accepted({"propertyNames": {"not": {"const": "\n"}}}, r'{"\u000a": 1}')
    assert not accepted({"not": {"propertyNames": {"enum": ["é"]}}}, json.dumps({"é": 1}))
    assert not accepted({"not": {"pattern": "a"}}, r'"\u0061"')
    assert not accepted({"patternProperties": {"é": INTEGER}}, json.dumps({"é": "x"}))


def test_a_repeated_key_never_breaks_a_count_or_hides_a_witness():
    texts = ['{"a":1,"b":1}', '{"a":1,"a":1}', '{"é":1,"\\u00e9":1}', '{"a":1,"a":1,"b":1}']
    assert accepted({"minProperties": 2}, *texts) == texts[:1]
    witness = {"type": "object", "not": {"additionalProperties": INTEGER}}
    assert accepted(witness, '{"a":"x","b":1}', '{"a":"x","a":1}') == ['{"a":"x","b":1}']


def test_an_object_can_break_several_rules_about_unnamed_keys():
    rules = [
        {"additionalProperties": INTEGER},
        {"patternProperties": {"^x": {"type": "string"}}},
        {"propertyNames": {"maxLength": 2}},
        {"properties": {"a": True}, "additionalProperties": False},
    ]
    members = [(key, value) for key in ("a", "b", "x", "xyz") for value in (1, "s", None)]
    objects = [dict(chosen) for count in range(4) for chosen in itertools.combinations(members, count)]
    for count in (2, 3, 4):
        for broken in itertools.combinations(rules, count):
            for limit in ({}, {"maxProperties": 1}, {"minProperties": 3}):
                schema = {"type": "object", "not": {"anyOf": list(broken)}, **limit}
                expected = list(map(dumps, filter(validator(schema).is_valid, objects)))
                assert expected
                assert accepted(JsonSchema(schema, key_order="any"), *map(dumps, objects)) == expected
                guide = compiled(schema)
                text = walk(guide, random.Random(0), tokens_needed(guide) + 5)
                assert validator(schema).is_valid(json.loads(text))


def test_a_domain_name_with_lookarounds():
    pattern = r"^(?=.{1,253}$)((?!-)[A-Za-z0-9-]{1,63}(?<!-)\.)+[A-Za-z]{2,63}$"
    texts = ['"docs.example.org"', '"-a.example.org"', '"a-.org"', dumps("abcdefghi." * 26 + "org")]
    assert accepted({"type": "string", "pattern": pattern}, *texts) == texts[:1]


def test_unique_items_compares_values():
    schema = {"items": {"type": ["string", "number", "boolean", "null"]}, "uniqueItems": True}
    good = ['["a","ab",1,10,1.5,true,false,null,0,"1"]']
    bad = ['["a","b","a"]', '["a","\\u0061"]', "[1,1.0]", "[0,-0]", "[1.5,1.50]", "[10,1e1]", "[null,null]"]
    assert accepted(schema, *good, *bad) == good


def draft(name, **keywords):
    """A schema with these keywords, whose "$schema" names a draft."""
    return {"$schema": f"http://json-schema.org/{name}/schema#", **keywords}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (draft("draft-04", minimum=1, exclusiveMinimum=True), 2, 1),
        (draft("draft-04", type="integer", const=1), 2, "a"),
        (draft("draft-07", definitions={"i": INTEGER}, maximum=0, **{"$ref": "#/definitions/i"}), 5, "a"),
        ({"$defs": {"i": INTEGER}, "$ref": "#/$defs/i", "maximum": 0}, 0, 5),
        ({"items": [INTEGER], "additionalItems": False}, [1], [1, 2]),
        ({"dependencies": {"a": ["b"], "c": {"required": ["d"]}}}, {"a": 1, "b": 1}, {"c": 1}),
        (draft("draft-04", definitions={"i": {"id": "#i", **INTEGER}}, items={"$ref": "#i"}), [1], ["a"]),
        (draft("draft/2020-12", oneOf=[{"dependencies": {"a": ["b"]}}, {"required": ["a"]}]), {}, {"a": 1}),
        ({"$defs": {"a": {"$anchor": "x", **INTEGER}, "b": {"id": "#x"}}, "$ref": "#x"}, 1, "a"),
        ({"not": {"if": INTEGER, "then": {"minimum": 5}}}, 1, 5),
        ({"not": {"if": {"if": {"const": "a"}, "then": False}, "then": False}}, "b", "a"),
        ({"$defs": {"a/b%": INTEGER}, "$ref": "#/$defs/a~1b%25"}, 1, "a"),
        (
            {
                "$id": "urn:example:root",
                "$defs": {
                    "i": {"$id": "http://example.com/a/i", "$defs": {"j": {"$anchor": "j", **INTEGER}}}
                },
                "items": {"$id": "http://example.com/a/b/", "$ref": "../i#j"},
            },
            [1],
            ["a"],
        ),
        (
            {
                "$id": "http://example.com/integers",
                "$ref": "list",
                "$defs": {
                    "item": {"$dynamicAnchor": "item", **INTEGER},
                    "list": {
                        "$id": "list",
                        "items": {"$dynamicRef": "#item"},
                        "$defs": {"item": {"$dynamicAnchor": "item"}},
                    },
                },
            },
            [1],
            ["a"],
        ),
        (
            draft(
                "draft/2019-09",
                maxItems=1,
                **{"$id": "http://example.com/short", "$recursiveAnchor": True, "$ref": "tree"},
                definitions={"t": {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}},
            ),
            [[1]],
            [[1, 2]],
        ),
    ],
)
def test_drafts_and_references(schema, valid, invalid):
    assert accepted(schema, dumps(valid), dumps(invalid)) == [dumps(valid)]


def test_other_documents_are_supplied_never_fetched():
    schema = {"items": {"$ref": "http://example.com/units.json#/$defs/count"}}
    with pytest.raises(structgen.ConstraintError, match=r"#/items names the document .*\n.*documents="):
        compiled(schema)
    documents = {"http://example.com/units.json": {"$defs": {"count": {"$ref": "int.json"}}}}
    documents["http://example.com/int.json"] = INTEGER
    assert accepted(JsonSchema(schema, documents=documents), "[1]", '["a"]') == ["[1]"]


def test_what_cannot_be_enforced_is_refused_with_its_place_or_listed_as_relaxed():
    schema = {
        "properties": {
            "code": {"type": "string", "pattern": r"^(\w)-\1$", "maxLength": 3},
            "rows": {"contains": INTEGER, "minContains": 2, "uniqueItems": True},
            "mood": {"format": "emoji"},
        }
    }
    with pytest.raises(structgen.UnsupportedError) as raised:
        compiled({"properties": {"code": schema["properties"]["code"]}})
    assert str(raised.value) == (
        'can\'t enforce "pattern" at #/properties/code\n'
        "  ^(\\w)-\\1$\n"
        "        ^^ a back-reference is not a regular language\n"
        'Rewrite the pattern, or pass unsupported="relax" to generate without it.'
    )
    relaxed = JsonSchema(schema, unsupported="relax")
    guide = compiled(relaxed)
    assert {k[:2] for k in guide.relaxed} == {
        ("#/properties/code", "pattern"),
        ("#/properties/rows", "uniqueItems"),
    }
    assert [k[:2] for k in guide.annotations] == [("#/properties/mood", "format")]
    assert accepted(relaxed, '{"code":"a-b"}', '{"code":"a-bc"}') == ['{"code":"a-b"}']


@pytest.mark.parametrize(
    ("schema", "relaxed", "valid", "invalid"),
    [
        ({"allOf": [{"multipleOf": 2}, {"multipleOf": 12345678901}]}, ["#/allOf/1"], "2", "3"),
        ({"type": "string", "pattern": r"(a)\1", "not": {"pattern": r"(b)\1"}}, ["#", "#/not"], '"aa"', "1"),
        ({"not": {"patternProperties": {r"(a)\1": False}}}, ["#/not"], '{"aa":1}', "{}"),
    ],
)
def test_relaxing_drops_only_what_it_lists(schema, relaxed, valid, invalid):
    constraint = JsonSchema(schema, unsupported="relax")
    assert sorted(keyword.path for keyword in compiled(constraint).relaxed) == relaxed
    assert accepted(constraint, valid, invalid) == [valid]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "str"}, '"type" at # must be one of null, boolean'),
        ({"properties": {"a": "string"}}, "the schema at #/properties/a must be an object"),
        ({"properties": {"a": {"required": True}}}, '"required" at #/properties/a must be a list'),
        ({"items": {"minLength": -1}}, '"minLength" at #/items must be a whole number'),
        ({"maximum": "9"}, '"maximum" at # must be a number'),
        ({"minimum": 10**4000}, "at most 1,000 digits"),
        ({"multipleOf": 0}, "above 0"),
        ({"anyOf": {}}, "a list of schemas"),
        ({"pattern": "("}, 'can\'t read "pattern" at #\n'),
        ({"$ref": "#/$defs/gone"}, "where there is no schema"),
        ({"enum": [{1, 2}]}, "not JSON"),
        (JsonSchema, "can't be an output"),
    ],
)
def test_malformed_schemas(schema, message):
    with pytest.raises(structgen.ConstraintError) as raised:
        compiled(schema)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("schema", "place"),
    [
        (False, "#"),
        ({"type": "object", "required": ["a"], "properties": {"a": {"enum": []}}}, "#/properties/a"),
        ({"type": "object", "required": ["a"], "additionalProperties": False}, "#, in its required key 'a'"),
        ({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}, "#"),
        ({"type": "string", "pattern": "^(aa)+$", "minLength": 3, "maxLength": 3}, "#"),
        ({"type": "integer", "minimum": 1, "maximum": 6, "multipleOf": 7}, "#"),
        ({"type": "array", "items": {"type": "boolean"}, "uniqueItems": True, "minItems": 3}, "#"),
        ({"type": "object", "propertyNames": {"pattern": "^[ab]$"}, "minProperties": 3}, "#"),
    ],
)
def test_unsatisfiable_schemas(schema, place):
    with pytest.raises(structgen.UnsatisfiableError) as raised:
        compiled(schema)
    assert str(raised.value).endswith(f"schema at {place}")


@pytest.mark.parametrize("option", ["key_order", "whitespace", "unsupported"])
def test_unknown_options(option):
    with pytest.raises(structgen.UsageError, match=f"{option}='nope' is not one of"):
        JsonSchema({}, **{option: "nope"})
