"""Tools in the shapes in which people have them."""

import pickle

import pytest
from support import dumps, judge

import structgen
from structgen import Tools
from structgen.guides.interface import as_json
from structgen.hooks import wire

SCHEMA = {
    "type": "object",
    "properties": {"a": {"type": "string"}, "b": {"type": "integer"}},
    "required": ["b"],
}
GEMINI = {
    "type": "OBJECT",
    "properties": {"a": {"type": "STRING"}, "b": {"type": "INTEGER"}},
    "required": ["b"],
}


def call(**arguments):
    return dumps({"name": "f", "arguments": arguments})


def from_mcp():
    return pytest.importorskip("mcp.types").Tool.model_validate({"name": "f", "inputSchema": SCHEMA})


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "name": "f", "parameters": SCHEMA, "strict": None},
        {"name": "f", "inputSchema": SCHEMA, "outputSchema": {}, "annotations": {}, "_meta": {}, "x-own": 1},
        {"type": "custom", "name": "f", "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
        {"toolSpec": {"name": "f", "inputSchema": {"json": SCHEMA}}},
        {"functionDeclarations": [{"name": "f", "parameters": GEMINI}, {"name": "g"}]},
        from_mcp,
    ],
)
def test_each_shape_is_the_same_tool(definition):
    accepts = judge(Tools([definition() if callable(definition) else definition], "required"))
    texts = [call(a="x", b=1), call(b=1, a="x"), call(a="x"), call(b="1"), call(b=1, c=2)]
    assert list(map(accepts, texts)) == [True, True, False, False, False]


def test_options_reach_every_tool_and_travel_with_it():
    repeats = {"properties": {"c": {"type": "string", "pattern": r"(a)\1"}}}
    definitions = [{"name": "f", "parameters": SCHEMA}, {"name": "g", "parameters": repeats}]
    with pytest.raises(structgen.UnsupportedError, match='in the tool g: can\'t enforce "pattern"'):
        structgen.check(Tools(definitions))
    tools = Tools(definitions, "required", key_order="declared", unsupported="relax")
    for copy in (tools, pickle.loads(pickle.dumps(tools)), wire.loads(as_json(tools))[0]):
        assert [keyword.name for keyword in structgen.check(copy).relaxed] == ["pattern"]
        assert [judge(copy)(text) for text in (call(a="x", b=1), call(b=1, a="x"))] == [True, False]
