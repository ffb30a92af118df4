"""Each format against its family's real chat template, which is the oracle."""

import json
import pickle
import random
from typing import get_args

import jsonschema
import pytest
from generators import seeds
from support import EOS, allowed, allowed_one_by_one, tokens_needed, walk
from templates import ChatScript, chat_model, render

import structgen
from structgen import ToolCall, ToolReply, Tools
from structgen.compilers.tools.formats import FORMATS, FormatName
from structgen.generation.call import Call

FAMILIES = {
    "hermes": ["qwen2_5", "qwen3"],
    "qwen3_coder": ["qwen3_coder", "qwen3_coder_v2", "qwen3_5_think", "qwen3_6", "nemotron_3_nano"],
    "glm": ["glm4moe", "glm4_7", "glm5_3"],
    "llama3": ["llama3_1", "llama3_2"],
    "mistral": ["mistral_medium_3_5", "mistral_common_v11", "mistral_common_v13"],
    "mistral_nemo": ["mistral_common_v3", "mistral_common_v7"],
    "gemma4": ["gemma4", "gemma4_v2", "gemma4_v10"],
    "gpt_oss": ["gptoss"],
    "deepseek_v3": ["deepseekv3_v2"],
    "deepseek_v3_1": ["deepseekv3_v5"],
    "deepseek_v4_1": ["deepseekv4_1_flash"],
    "lfm2": ["lfm2_2_5_v4"],
    "olmo3": ["olmo3_instruct"],
}
TEMPLATES = [(name, form) for form, names in FAMILIES.items() for name in names]
PLACE = {
    "type": "object",
    "properties": {"x": {"type": "number"}, "ok": {"type": "boolean"}},
    "required": ["x"],
}
PROPERTIES = {
    "text": {"type": "string"},
    "code": {"type": "string", "pattern": "^[0-9]{2,4}$"},
    "unit": {"type": "string", "enum": ["C", "it's"]},
    "days": {"type": "integer", "minimum": 1, "maximum": 30},
    "exact": {"type": "boolean"},
    "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "tags": {"type": "array", "items": {"type": "string"}, "maxItems": 3},
    "ids": {"type": "array", "items": {"type": "integer"}, "uniqueItems": True},
    "place": PLACE | {"additionalProperties": False},
    "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
}
SCHEMA = {
    "type": "object",
    "properties": {key: part | {"description": key} for key, part in PROPERTIES.items()},
    "required": ["text", "days"],
}
DEFINITIONS = [
    {"type": "function", "function": {"name": "get", "description": "Gets.", "parameters": SCHEMA}},
    {"type": "function", "function": {"name": "get_all", "description": "Gets all.", "parameters": {}}},
]
ARGUMENTS = [
    {"text": "Oslo", "days": 3},
    {"days": 30, "code": "007", "text": "12", "unit": "it's", "exact": True, "limit": None},
    {
        "text": ' a \'b\' "c"\n\\é</x> {"k": 1}) ',
        "days": 1,
        "limit": 5,
        "tags": ["x'", "", "true"],
        "ids": [1, 2],
    },
    {"text": "", "days": 2, "place": {"ok": False, "x": -1.5e-7}, "counts": {"a": 1, "b-c": 2}, "tags": []},
]
INVALID = [
    {"text": "a"},
    {"text": "a", "days": 31},
    {"text": "a", "days": 1, "code": "1"},
    {"text": "a", "days": 1, "other": 1},
    {"text": "a", "days": 1, "ids": [1, 1]},
    {"text": "a", "days": 1, "place": {"ok": True}},
    {"text": "a", "days": 1, "counts": {"a": "b"}},
]
QUESTION = [{"role": "user", "content": "Go!"}]


def rendered_calls(model, calls):
    """The tokens of the template's own text, from the first call on."""
    prompt = Call(model._core, Tools(DEFINITIONS), {}).encode([*QUESTION, ToolReply("", calls)])
    text = model.vocabulary.decode(prompt, show_special=True).partition("Go!")[2]
    form = FORMATS[model._core.prompter.call_habits.format_name]
    return text[text.index(form.write([("get", {})])[:6].strip()) - (form is FORMATS["gpt_oss"]) :]


def accepted_start(model, guide, text):
    """The longest start of a text that is a whole reply. The template goes on with the next turn."""
    matcher, tokens, length = guide.matcher(), model.script.encode(text), 0
    for count, token in enumerate(tokens, 1):
        if token == EOS or not matcher.advance(token):
            break
        length = count if matcher.is_complete else length
    return model.vocabulary.decode(tokens[:length], show_special=True)


def read_back(model, tools, guide, calls):
    text = accepted_start(model, guide, rendered_calls(model, calls))
    return structgen.parse(tools, text).calls if text else None


def test_every_format_has_its_name():
    assert sorted(FORMATS) == sorted(get_args(FormatName))


@pytest.mark.parametrize("has_specials", [True, False])
@pytest.mark.parametrize(("name", "form"), TEMPLATES)
def test_a_rendered_call_is_allowed_and_reads_back_the_same(name, form, has_specials):
    model = chat_model(name, has_specials=has_specials)
    tools = model._core.prompter.fitted(Tools(DEFINITIONS, "required"))
    assert tools == Tools(DEFINITIONS, "required", format=form)
    guide = structgen.compile(tools, model.vocabulary)
    for arguments in ARGUMENTS:
        calls = [ToolCall("get", arguments), ToolCall("get_all", {})]
        calls = calls[: 1 + model._core.prompter.call_habits.takes_several_calls]
        assert json.dumps(
            [call.arguments for call in read_back(model, tools, guide, calls)], sort_keys=True
        ) == (json.dumps([call.arguments for call in calls], sort_keys=True))
    for arguments in INVALID:
        assert read_back(model, tools, guide, [ToolCall("get", arguments)]) is None, arguments


@pytest.mark.parametrize(("form", "names"), FAMILIES.items())
def test_a_walk_is_valid_and_renders_back_the_same(form, names):
    model = chat_model(names[0])
    tools = Tools(DEFINITIONS, "get", format=form)
    guide = structgen.compile(tools, model.vocabulary)

    def has_the_naive_mask(matcher, options):
        assert options == allowed_one_by_one(matcher)

    for seed in seeds(12):
        check = has_the_naive_mask if seed < 2 else None
        text = walk(guide, random.Random(seed), tokens_needed(guide) + seed % 12 * 12, check)
        [call] = structgen.parse(tools, text).calls
        jsonschema.validate(call.arguments, SCHEMA | {"additionalProperties": False})
        # LFM's template writes a control character as it is, which is no Python.
        if form != "lfm2" or not any(character < " " for character in call.arguments["text"]):
            assert read_back(model, tools, guide, [call]) == [call], text


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("parallel", [True, False])
def test_text_and_calls_read_the_same_whole_and_in_pieces(form, parallel):
    own, tools = FORMATS[form], Tools(DEFINITIONS, format=form, parallel=parallel)
    calls = [("get", ARGUMENTS[2]), ("get_all", {})][: 1 + (parallel and own.allows_several)]
    prose = "I see [1] and {2} <b>."
    opening, closing = (
        ("<|channel|>commentary<|message|>", "<|end|><|start|>assistant") if own.text_opening else ("", "\n")
    )
    text = opening + prose + closing + own.write(calls)
    for constraint in (tools, pickle.loads(pickle.dumps(tools))):
        assert structgen.parse(constraint, text) == ToolReply(prose, [ToolCall(*call) for call in calls])
    assert structgen.parse(tools, opening + prose) == ToolReply(prose, [])
    for size in (1, 2, 7):
        reader = tools._reader()
        deltas = [delta for at in range(0, len(text), size) for delta in reader.read(text[at : at + size])]
        assert reader.finish() == []
        assert "".join(delta.text for delta in deltas if delta.kind == "text") == prose
        streamed = "".join({"call": "\0", "text": ""}.get(kind, text) for kind, text in deltas)
        assert [*map(json.loads, streamed.split("\0")[1:])] == [arguments for _, arguments in calls]


def test_the_calls_of_meta_s_own_encoder():
    from llama_models.datatypes import ToolCall as MetaCall
    from llama_models.datatypes import ToolPromptFormat
    from llama_models.llama3.tool_utils import ToolUtils

    arguments = {"text": "two\nlines", "days": 3, "exact": False, "limit": None, "tags": ["a", "b"]}
    call = MetaCall(call_id="1", tool_name="get", arguments=arguments)
    for form, theirs in [("llama3", ToolPromptFormat.json), ("llama4", ToolPromptFormat.python_list)]:
        text = ToolUtils.encode_tool_call(call, theirs)
        assert structgen.parse(Tools(DEFINITIONS, format=form), text) == ToolReply(
            "", [ToolCall("get", arguments)]
        )


@pytest.mark.parametrize(
    ("form", "theirs"),
    [("kimi_k2", "kimi"), ("deepseek_v3_2", "deepseek_v3_2"), ("deepseek_v4", "deepseek_v4")],
)
def test_a_format_without_an_installed_template_agrees_with_xgrammar(form, theirs):
    xgrammar = pytest.importorskip("xgrammar")
    tag = xgrammar.get_model_structural_tag(theirs, DEFINITIONS, reasoning=False, any_order=True)
    grammar = xgrammar.Grammar.from_structural_tag(tag)
    for arguments in ARGUMENTS[:3]:
        text = "Here." + FORMATS[form].write([("get", arguments), ("get", ARGUMENTS[0])])
        assert xgrammar.testing._is_grammar_accept_string(grammar, text)
        assert structgen.parse(Tools(DEFINITIONS, format=form), text).calls[0].arguments == arguments


def test_a_call_of_gpt_oss_ends_at_its_end_token():
    script = ChatScript("gptoss", end="<|call|>")
    matcher = structgen.compile(Tools(DEFINITIONS, format="gpt_oss"), script.vocabulary).matcher()
    assert all(map(matcher.advance, script.encode("<|channel|>commentary to=functions.get_all<|message|>{}")))
    assert allowed(matcher) == [EOS]


def test_a_template_that_only_names_tools_gets_the_note():
    assert "tools" in ChatScript("phi4_mini").chat_template
    model = chat_model("phi4_mini", '{"name": "get_all", "arguments": {}}')
    assert model.generate("Go!", Tools(DEFINITIONS)).calls == [ToolCall("get_all", {})]
    assert "Gets all." in model.script.prompts[0] and "Gets all." not in render(
        "phi4_mini", QUESTION, tools=DEFINITIONS
    )


def test_a_template_with_calls_of_another_kind_is_named():
    with pytest.warns(UserWarning, match="in no format that structgen knows"):
        assert chat_model("inkling", "Hi").generate("Go!", Tools(DEFINITIONS)).text == "Hi"


@pytest.mark.parametrize(
    ("tool", "form", "message"),
    [
        ({"name": "a b"}, "glm", "can't write the tool's name 'a b'"),
        (
            {"name": "f", "parameters": {"properties": {"a>b": {}}}},
            "qwen3_coder",
            "in the tool f: the key 'a>b'",
        ),
    ],
)
def test_what_a_format_can_t_write_is_refused(tool, form, message):
    with pytest.raises(structgen.UnsupportedError, match=message):
        structgen.check(Tools([tool], format=form))
    assert structgen.check(Tools([tool], format="json")) is not None
