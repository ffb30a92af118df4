import datetime
import json
import pickle
import random
from typing import Annotated, Literal

import jsonschema
import numpy as np
import pydantic
import pytest
from generators import seeds
from support import EOS, SINGLE_BYTES, allowed, allowed_one_by_one, judge, tokens_needed

import structgen
from structgen import Reasoning, Regex, ToolCall, ToolReply, Tools
from structgen.compilers.interface import answer_reader, with_optional_thought
from structgen.guides.interface import as_json
from structgen.hooks import wire

MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<|python_tag|>"]
PIECES = [
    b'{"name"',
    b'": "',
    b'"}',
    b"}}",
    b"\n\n",
    b"</",
    b">{",
    b"think",
    b" the",
    b'"arguments": ',
    b".<",
]
NAMED = dict(zip(MARKERS, range(257, 262), strict=True))
VOCABULARIES = {
    "special": structgen.Vocabulary([*SINGLE_BYTES, None, *[None] * 5, *PIECES], EOS, special_tokens=NAMED),
    "added": structgen.Vocabulary([*SINGLE_BYTES, None, *map(str.encode, MARKERS), *PIECES], EOS),
    "plain": structgen.Vocabulary([*SINGLE_BYTES, None, *PIECES], EOS),
}


class Booking(pydantic.BaseModel):
    """Books a table."""

    guests: int = pydantic.Field(ge=1, le=12)
    day: datetime.date


def get(
    city: Annotated[str, pydantic.Field(max_length=9)], schema: Literal["C", "F"] = "C", *more, _days: int = 1
):
    """The weather."""


SEARCH = {"properties": {"query": {"type": "string", "minLength": 2}}, "required": ["query"]}
TOOLS = [
    get,
    Booking,
    {"type": "function", "function": {"name": "get_more", "parameters": SEARCH}},
    {"name": "stop"},
]


def sample(guide, budget, seed, first=()):
    """Greedy decoding on random logits, which favour the longer tokens enough to open calls."""
    rng, matcher, tokens = np.random.default_rng(seed), guide.matcher(budget), list(first)
    assert all(map(matcher.advance, first))
    mask = guide.vocabulary.new_mask()
    while not matcher.is_finished:
        logits = rng.normal(size=len(guide.vocabulary)).astype(np.float32)
        logits[EOS + 1 :] += 1.5
        matcher.fill_mask(mask)
        structgen.apply_mask(logits, mask)
        tokens.append(int(logits.argmax()))
        assert matcher.advance(tokens[-1]) and len(tokens) <= budget
    return tokens, guide.vocabulary.decode(tokens, show_special=True)


@pytest.mark.parametrize("tokens", VOCABULARIES)
@pytest.mark.parametrize("opened", [True, False, None])
def test_a_thought_always_leaves_a_valid_answer(tokens, opened):
    constraint = Reasoning(Booking, opened=opened)
    guide = structgen.compile(constraint, VOCABULARIES[tokens])
    for seed in seeds(25):
        _, text = sample(guide, tokens_needed(guide) + seed % 25 * 3, seed)
        assert structgen.parse(constraint, text) == Booking.model_validate_json(text.split("</think>", 1)[1])
        assert opened is not False or text.lstrip().startswith("<think>")


@pytest.mark.parametrize("tokens", VOCABULARIES)
@pytest.mark.parametrize(("cap", "spare", "thought"), [(5, 100, 5), (0, 100, 0), (None, 40, 20), (500, 7, 7)])
def test_a_model_that_would_think_for_ever_stops_at_the_cap(tokens, cap, spare, thought):
    guide = structgen.compile(Reasoning(Regex("y+"), max_tokens=cap, opened=True), VOCABULARIES[tokens])
    matcher = guide.matcher(tokens_needed(guide) + spare)

    def count(letter):
        return next(n for n in range(999) if not matcher.advance(ord(letter)))

    assert count("x") == thought
    assert allowed(matcher) == allowed_one_by_one(matcher)
    closing = [*b"</", *b"think", *b">"] if tokens == "plain" else [NAMED["</think>"]]
    closing = (
        [257 + PIECES.index(b"</"), 257 + PIECES.index(b"think"), closing[-1]] if closing[1:] else closing
    )
    assert all(map(matcher.advance, closing))
    assert count("y") == spare - thought + 1
    matcher.rollback(spare - thought + 1 + len(closing))
    assert count("x") == 0
    matcher.rollback(thought)
    matcher = matcher.fork()
    assert count("x") == thought


def test_the_cap_holds_without_a_budget():
    matcher = structgen.compile(Reasoning(int, max_tokens=3, opened=True), VOCABULARIES["added"]).matcher()
    assert [matcher.advance(ord("x")) for _ in range(4)] == [True, True, True, False]


@pytest.mark.parametrize(
    ("constraint", "text", "value"),
    [
        (Reasoning(int), "<think>\nhm\n</think>\n\n12", 12),
        (Reasoning(Regex(" a")), "hm</think>\n a", " a"),
        (Reasoning(), "hm</think>\nSay </think>.", "Say </think>."),
        (Reasoning(bool, start=None, end="Answer:"), "Well. Answer: true", True),
    ],
)
def test_the_answer_is_told_from_the_thought(constraint, text, value):
    assert structgen.parse(constraint, text) == value


@pytest.mark.parametrize(
    ("start", "end"), [("---", "---"), ("\nThought:", "\n"), ("ab", "bc"), ("<think>", "k>")]
)
@pytest.mark.parametrize("opened", [True, False, None])
def test_markers_may_overlap(start, end, opened):
    constraint = Reasoning(structgen.Choice(["yes"]), start=start, end=end, opened=opened)
    guide = structgen.compile(constraint, VOCABULARIES["special"])
    for seed in seeds(20):
        assert constraint._parse(sample(guide, tokens_needed(guide) + seed % 9, seed)[1]) == "yes"


def test_reasoning_stands_outermost():
    with pytest.raises(structgen.UsageError, match="can't be inside"):
        structgen.Concat("a", Reasoning(int))


@pytest.mark.parametrize("tokens", VOCABULARIES)
@pytest.mark.parametrize("form", ["json", "hermes", "llama3"])
@pytest.mark.parametrize(
    ("choice", "parallel"), [("auto", True), ("auto", False), ("required", True), ("get", True)]
)
def test_calls_always_parse_and_validate(tokens, form, choice, parallel):
    tools = Tools(TOOLS, choice, parallel=parallel, format=form)
    guide, counts = structgen.compile(tools, VOCABULARIES[tokens]), set()
    for seed in seeds(20):
        reply = tools._parse(sample(guide, tokens_needed(guide) + seed % 20 * 15, seed)[1])
        counts.add(len(reply.calls))
        for call in reply.calls:
            assert choice != "get" or call.name == "get"
            if call.name == "get":
                assert len(call.arguments["city"]) <= 9 and call.arguments["schema"] in "CF"
                get(**call.arguments)
            elif call.name == "Booking":
                assert 1 <= call.arguments.guests <= 12
            else:
                jsonschema.validate(call.arguments, SEARCH if call.name == "get_more" else {"const": {}})
    assert (0 in counts) == (choice == "auto")
    assert max(counts) <= 1 or (parallel and choice != "get")
    assert max(counts) > 0 or (form, tokens) == ("hermes", "plain")  # chance does not spell a tag


CALLS = [ToolCall("get", {"city": "Oslo", "schema": "C", "_days": 1}), ToolCall("stop", {})]
GET, STOP = '{"name": "get", "arguments": {"city": "Oslo"}}', '{"name": "stop", "arguments": {}}'


@pytest.mark.parametrize(
    ("form", "choice", "text", "prose"),
    [
        ("json", "required", f"{GET}\n{STOP}", ""),
        ("json", "auto", f'See {{"a": 1}}: {GET}\n{STOP}\n', 'See {"a": 1}:'),
        ("hermes", "auto", f"Hm.\n<tool_call>\n{GET}\n</tool_call>\n<tool_call>{STOP}</tool_call>", "Hm."),
        ("llama3", "required", f"<|python_tag|>{GET}; {STOP}".replace("arguments", "parameters"), ""),
    ],
)
def test_each_format_as_models_write_it(form, choice, text, prose):
    tools = Tools(TOOLS, choice, format=form)
    for copy in (tools, pickle.loads(pickle.dumps(tools))):
        assert structgen.parse(copy, text) == ToolReply(prose, CALLS)
    assert structgen.parse(Reasoning(tools), f"hm</think>\n\n{text}").calls == CALLS
    accepts = judge(wire.loads(as_json(tools))[0])
    assert accepts(text)
    for old, new in [('"Oslo"', "1"), ('"get"', '"got"'), ("{}", '{"a": 1}'), ('"Oslo"}}', '"Oslo"}')]:
        assert not accepts(text.replace(old, new))
    deltas = [delta for deltas in map(tools._reader().read, text) for delta in deltas]
    assert "".join(delta.text for delta in deltas if delta.kind == "text") == prose


def test_a_tool_is_described_by_its_docstring_and_types():
    weather, booking = (tool["function"] for tool in Tools(TOOLS)._described()[:2])
    assert (weather["description"], booking["description"]) == ("The weather.", "Books a table.")
    assert list(weather["parameters"]["properties"]) == ["city", "schema", "_days"]
    assert "field_0" not in json.dumps(weather)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tools([]), "at least one"),
        (lambda: Tools([get, get]), "two tools"),
        (lambda: Tools([get], "put"), "choice='put'"),
        (lambda: Tools([{"name": 'a"b'}]), "without quotes"),
        (lambda: Tools([{"name": "f", "parameters": {"properties": {"a": {"type": 1}}}}]), "in the tool f"),
        (lambda: Tools([{"name": "f", "schema": SEARCH}]), "unknown key 'schema'"),
        (lambda: Tools([{"function": {"name": "f"}, "parameters": SEARCH}]), "unknown key 'parameters'"),
        (lambda: Tools([random.Random]), "can't be an output"),
    ],
)
def test_a_bad_tool_is_named(make, message):
    with pytest.raises(structgen.StructgenError, match=message):
        structgen.check(make())


@pytest.mark.parametrize("tokens", VOCABULARIES)
@pytest.mark.parametrize(
    "answer", [Booking, None, Tools(TOOLS, format="hermes")], ids=["json", "text", "tools"]
)
def test_an_optional_thought_is_closed_or_absent(tokens, answer):
    constraint = wire.loads(as_json(with_optional_thought(Reasoning(answer))))[0]
    guide = structgen.compile(constraint, VOCABULARIES[tokens])
    opening = [NAMED["<think>"]] if tokens != "plain" else [*b"<think>"]
    for seed in seeds(12):
        budget = tokens_needed(guide) + 20 + seed % 12 * 4
        _, text = sample(guide, budget, seed, opening * (seed % 2))
        thought, rest = constraint._split(text)
        assert (thought is not None) == text.lstrip(" \n").startswith("<think>")
        assert structgen.check(constraint._answer, rest)
        reader = answer_reader(constraint)
        parts = [reader.split(character, at == len(text) - 1) for at, character in enumerate(text)]
        assert ["".join(part[side] for part in parts) for side in (0, 1)] == [thought or "", rest]


def test_the_cap_on_a_thought_does_not_narrow_a_reply_without_one():
    tools = Tools([get], format="hermes")
    guide = structgen.compile(with_optional_thought(Reasoning(tools)), VOCABULARIES["special"])
    call = [NAMED["<tool_call>"], *b'{"name":"get","arguments":{"city":""}}', NAMED["</tool_call>"], EOS]
    assert all(map(guide.matcher(len(call)).advance, call))
