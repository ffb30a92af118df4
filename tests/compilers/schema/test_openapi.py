"""OpenAPI 3.0's "nullable", which the option `dialect` turns on, and the warnings where it does nothing."""

import json
import pickle
import warnings

import pytest
from support import byte_vocabulary, judge

import structgen
from structgen import JsonSchema, Tools
from structgen.cli.main import main

DIALECT = "openapi-3.0"
NUMBER = {"type": "number", "nullable": True}
RECORD = {"type": "object", "properties": {"low": NUMBER}, "required": ["low"]}
PET = {"$ref": "#/components/schemas/Pet"}
COMPONENTS = {"components": {"schemas": {"Pet": {"type": "object", "required": ["name"]}, "Age": NUMBER}}}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (RECORD, [{"low": None}, {"low": 2}], [{"low": "2"}, None, {}]),
        ({"type": "array", "items": NUMBER, "uniqueItems": True}, [[None, 1]], [[None, None], None]),
        ({**NUMBER, "minimum": 0, "exclusiveMinimum": True}, [None, 1], [0]),
        ({"type": "string", "nullable": False}, ["a"], [None]),
        ({"type": "string", "enum": ["a", None], "nullable": True}, ["a", None], ["b"]),
        ({"allOf": [PET], "nullable": True, **COMPONENTS}, [None, {"name": 1}], [{}]),
        ({**PET, "nullable": True, **COMPONENTS}, [None, {"name": 1}], [{}]),
        ({"items": {"$ref": "#/components/schemas/Age"}, **COMPONENTS}, [[None, 1]], [["a"]]),
        ({"oneOf": [{"type": "string"}, {"type": "integer"}], "nullable": True}, [None, 1], [True]),
        ({"oneOf": [NUMBER, {"type": "string", "nullable": True}]}, [1, "a"], [None]),
        ({"allOf": [NUMBER, {"type": "integer"}]}, [1], [None]),
        ({**NUMBER, "exclusiveMaximum": 3, "not": {"const": 1}}, [None, 2], [1, 3]),
        ({"not": NUMBER}, ["a"], [None, 1]),
        ({"type": "object", "properties": {"nullable": True}}, [{"nullable": 1}], [None]),
        ({"$schema": "http://json-schema.org/draft-04/schema#", **NUMBER}, [None], ["a"]),
    ],
)
def test_nullable_allows_null(schema, valid, invalid):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        constraint = JsonSchema(schema, dialect=DIALECT)
    accepts = judge(constraint)
    assert [value for value in valid + invalid if accepts(json.dumps(value))] == valid
    assert [value for value in valid + invalid if constraint._violations(value) == []] == valid


def test_without_the_dialect_a_warning_names_the_place_and_the_option():
    with pytest.warns(UserWarning, match='at #/properties/low .* dialect="openapi-3.0"') as caught:
        constraint = JsonSchema(RECORD)
    assert caught[0].filename == __file__
    assert not structgen.check(constraint, '{"low": null}')
    assert [keyword.name for keyword in structgen.check(constraint).annotations] == ["nullable"]
    with pytest.warns(UserWarning, match="at api.json#/components/schemas/Age"):
        JsonSchema({"$ref": "api.json#/components/schemas/Age"}, documents={"api.json": COMPONENTS})


@pytest.mark.filterwarnings("error")
def test_data_that_only_looks_like_the_keyword_gets_no_warning():
    assert structgen.check({"const": {"nullable": True}}, '{"nullable": true}')
    assert structgen.check({"properties": {"nullable": True}, **COMPONENTS}, "{}")
    assert structgen.check({"type": ["string", "null"], "nullable": True}, "null")


def test_an_enum_without_null_overrules_nullable_with_a_warning():
    with pytest.warns(UserWarning, match='at # .* among the values of "enum"'):
        constraint = JsonSchema({"type": "string", "enum": ["a"], "nullable": True}, dialect=DIALECT)
    assert not structgen.check(constraint, "null")


def test_tools_take_the_dialect():
    definitions, call = [{"name": "f", "parameters": RECORD}], '{"name": "f", "arguments": {"low": null}}'
    tools = Tools(definitions, "required", dialect=DIALECT)
    assert structgen.parse(tools, call).calls[0].arguments == {"low": None}
    with pytest.warns(UserWarning, match="dialect=") as caught:
        plain = Tools(definitions, "required")
    assert caught[0].filename == __file__
    assert plain != tools and not structgen.check(plain, call)


@pytest.mark.parametrize(
    "output",
    [JsonSchema(RECORD, dialect=DIALECT), Tools([{"name": "f", "parameters": RECORD}], dialect=DIALECT)],
)
def test_the_dialect_is_stored(output):
    assert pickle.loads(pickle.dumps(output)) == output
    assert pickle.loads(pickle.dumps(structgen.compile(output, byte_vocabulary())))._constraint == output


def test_the_command_line_takes_the_dialect(tmp_path, capsys):
    (tmp_path / "record.json").write_text(json.dumps(RECORD))
    command = ["check", '{"low": null}', "--schema", str(tmp_path / "record.json")]
    assert main([*command, "--dialect", DIALECT]) == 0 and not capsys.readouterr().err
    assert main(command) == 1 and "--dialect openapi-3.0" in capsys.readouterr().err


def test_misuse_is_refused():
    with pytest.raises(structgen.UsageError, match="dialect='openapi' is not one of 'openapi-3.0'"):
        JsonSchema({}, dialect="openapi")
    with pytest.raises(structgen.UsageError, match="For a Python type, leave it out"):
        JsonSchema(int, dialect=DIALECT)
    with pytest.raises(structgen.ConstraintError, match='"nullable" at # must be true or false'):
        structgen.check(JsonSchema({"nullable": "yes"}, dialect=DIALECT))
