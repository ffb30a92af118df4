"""Arguments keep their whole schema in every notation. `jsonschema` is the oracle."""

import itertools
import random
from decimal import Decimal

import pydantic
import pytest
from generators import random_schema, random_value, seeds
from support import allowed, allowed_one_by_one, dumps, judge, tokens_needed, validator, vocabulary_with, walk

import structgen
from structgen import Quote, Tools
from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.sourcing import with_source
from structgen.compilers.tools.formats import FORMATS

REFUSALS = (structgen.UnsupportedError, structgen.LimitError, structgen.ConstraintError)
FORMS = ["qwen3_coder", "glm", "deepseek_v4_1", "gemma4", "lfm2"]
TAGS = [
    '<|"|>',
    "</parameter>",
    "<parameter=",
    "</arg_value>",
    "<arg_key>",
    "</arg_key><arg_value>",
    "True",
    "None",
]
CROSSING = ['a<|"|>,<|"|>a<|"|>', "a:1,a:", "a=1, a=", "a>1</parameter><parameter=a>", "a': 1, 'a'"]
VOCABULARY = vocabulary_with(*TAGS, *CROSSING)


def tool_for(schema, form):
    return Tools([{"name": "f", "parameters": schema}], "f", format=form)


def arguments_schema(rng):
    """A random schema for one argument, or for all of them."""
    schema = random_schema(rng)
    if isinstance(schema, dict) and (rng.random() < 0.4 or "$ref" in dumps(schema)):
        return schema | {"type": "object"}
    return {"type": "object", "properties": {"a": schema}, "required": ["a"]}


@pytest.mark.parametrize("form", FORMS)
def test_every_walk_is_valid_and_its_masks_are_exact(form):
    def has_the_naive_mask(matcher, options):
        assert options == allowed_one_by_one(matcher)

    walked = 0
    for seed in seeds(80):
        rng = random.Random(f"{seed}{form}")
        schema = arguments_schema(rng)
        try:
            guide = structgen.compile(tools := tool_for(schema, form), VOCABULARY)
        except (*REFUSALS, structgen.UnsatisfiableError):
            continue
        for slack in (0, 10, 40):
            text = walk(guide, rng, tokens_needed(guide) + slack, None if seed % 20 else has_the_naive_mask)
            assert validator(schema).is_valid(tools._parse(text).calls[0].arguments), (seed, schema, text)
            walked += 1
    assert walked > 100


@pytest.mark.parametrize("form", FORMS)
def test_verdicts_equal_those_in_json(form):
    verdicts = []
    for seed in seeds(120):
        rng = random.Random(f"{form}{seed}")
        schema = arguments_schema(rng)
        try:
            tools = tool_for(schema, form)
            accepts, accepts_json = judge(tools), judge(tool_for(schema, "json"))
        except REFUSALS:
            continue
        for _ in range(30):
            arguments = {"a": random_value(rng)}
            text = FORMATS[form].write([("f", arguments)])
            verdicts.append(accepts_json(FORMATS["json"].write([("f", arguments)])))
            if accepts(text):
                # A bare 1 may also be the string "1".
                assert validator(schema).is_valid(tools._parse(text).calls[0].arguments), (schema, text)
            elif verdicts[-1]:
                # Items without repeats are compared only as JSON, and a bare key is never empty.
                assert "uniqueItems" in dumps(schema) or '"":' in dumps(arguments), (schema, text)
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"type": "string"}, "5", "5"),
        ({"type": "string"}, '\n"a"\n', '\n"a"\n'),
        ({"type": ["string", "integer"]}, "5", 5),
        ({"anyOf": [{"type": "string"}, {"type": "integer", "maximum": 3}]}, "5", "5"),
        ({"type": ["string", "null"]}, "None", None),
        ({}, "[1, 'a', True]", [1, "a", True]),
        ({}, "[1, 2", "[1, 2"),
        ({}, "[1 2]", "[1 2]"),
        ({}, '["a",]', '["a",]'),
        ({}, "NaN", "NaN"),
    ],
)
def test_the_schema_says_whether_a_bare_value_is_a_string(schema, written, value):
    tools = tool_for({"properties": {"a": schema}}, "qwen3_coder")
    text = f"<tool_call>\n<function=f>\n<parameter=a>\n{written}\n</parameter>\n</function>\n</tool_call>"
    assert repr(structgen.parse(tools, text).calls[0].arguments) == repr({"a": value})


def test_another_argument_may_decide_a_bare_value_s_type():
    kinds = [{"properties": {"a": {"type": kind}, "kind": {"const": kind}}} for kind in ("integer", "string")]
    tools = tool_for({"anyOf": kinds}, "glm")
    for arguments in ({"a": 5, "kind": "integer"}, {"a": "5", "kind": "string"}):
        assert (
            structgen.parse(tools, FORMATS["glm"].write([("f", arguments)])).calls[0].arguments == arguments
        )


@pytest.mark.parametrize(
    ("items", "distinct", "repeated"),
    [
        ({"type": "string"}, '<|"|>a<|"|>,<|"|>a\\<|"|>', '<|"|>a<|"|>, <|"|>a<|"|>'),
        ({"enum": ["a", "b"]}, '<|"|>a<|"|>,<|"|>b<|"|>', '<|"|>a<|"|>,<|"|>a<|"|>'),
        ({}, '{a:1,b:<|"|>}<|"|>},{a:2,b:<|"|>}<|"|>}', '{a:1,b:<|"|>}<|"|>},{ b: <|"|>}<|"|>,a:1.0}'),
    ],
)
def test_gemma_s_items_are_compared_by_their_values(items, distinct, repeated):
    accepts = judge(tool_for({"properties": {"a": {"items": items, "uniqueItems": True}}}, "gemma4"))
    verdicts = [accepts(f"<|tool_call>call:f{{a:[{text}]}}<tool_call|>") for text in (distinct, repeated)]
    assert verdicts == [True, False]


@pytest.mark.parametrize("form", FORMS)
def test_a_map_of_arguments_repeats_no_key(form):
    schema = {"additionalProperties": {"type": "integer"}, "minProperties": 2}
    text = FORMATS[form].write([("f", {"qa": 1, "qb": 2})])
    assert [judge(tool_for(schema, form))(own) for own in (text, text.replace("qb", "qa"))] == [True, False]


@pytest.mark.parametrize("form", FORMS)
def test_any_of_the_optional_arguments_pass_every_mask(form):
    guide = structgen.compile(
        tool_for({"properties": {key: {"type": "integer"} for key in "abc"}}, form), VOCABULARY
    )
    for keys in itertools.chain.from_iterable(itertools.permutations("abc", size) for size in range(4)):
        text = FORMATS[form].write([("f", dict.fromkeys(keys, 1))]).encode()
        matcher = guide.matcher(len(text) + 1)
        for byte in text:
            assert byte in allowed(matcher) and matcher.advance(byte), text


@pytest.mark.parametrize("form", FORMS)
def test_a_map_in_an_argument_has_keys_of_several_words(form):
    tools, arguments = (
        tool_for({"properties": {"a": {"type": "object"}}}, form),
        {"a": {"New York": "a\xa0b"}},
    )
    assert structgen.parse(tools, FORMATS[form].write([("f", arguments)])).calls[0].arguments == arguments


class Payment(pydantic.BaseModel):
    payee: Quote
    amount: Decimal
    tags: set[str] = set()


@pytest.mark.parametrize("form", FORMS)
def test_arguments_come_back_typed(form):
    tools = with_source(Tools([Payment], "required", format=form), SourceText("Pay Ada Byron now."))
    text = FORMATS[form].write([("Payment", {"amount": "19.90", "payee": "Ada Byron"})])
    payment = structgen.parse(tools, text).calls[0].arguments
    assert (payment.payee.start, payment.payee.end, str(payment.amount)) == (4, 13, "19.90")
    assert not structgen.check(tools, text.replace("Byron", "King"))
