"""The masks of quotes, judged by a list of every span that a naive search finds."""

import itertools
import json
import pickle
import random
import re

import pytest
import regex
from generators import seeds
from support import (
    SINGLE_BYTES,
    allowed,
    allowed_one_by_one,
    dumps,
    judge,
    llama3,
    tokens_needed,
    validator,
    walk,
    wordy_vocabulary,
)

import structgen
from structgen import JsonSchema
from structgen.compilers import sourcing
from structgen.compilers.base import from_data, to_data
from structgen.compilers.quotes.source_text import SourceText

QUOTE = {"type": "string", "x-quote": True}
PIECES = [*'ab1 .-"\\\n\t日本é\x7f\u00a0🦀', "abc", "  ", " ", " ", "e\u0301", "👨\u200d👩", "🇩🇪", "\r\n"]


def random_source(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(1, 14)))


def spans_of(source):
    """Every quote, found by graphemes and `\\w`. The Han script has no words to keep whole."""
    graphemes = list(regex.finditer(r"\r|\n|\X", source))
    is_word = [bool(regex.match(r"(?!\p{Han})\w", found[0])) for found in graphemes]
    inner = [
        found.start() for at, found in enumerate(graphemes) if not (at and is_word[at - 1] and is_word[at])
    ]
    texts = (source[start:end] for start, end in itertools.combinations([*inner, len(source)], 2))
    return {text for text in texts if text == text.strip()}


def collapsed(text):
    return re.sub(r"\s+", " ", text)


def random_conditions(rng):
    options = [
        {"minLength": rng.randint(0, 4)},
        {"maxLength": rng.randint(1, 6)},
        {"pattern": rng.choice(["a", "^[^ ]+$", "\n"])},
    ]
    return QUOTE | {key: value for option in options if rng.random() < 0.4 for key, value in option.items()}


@pytest.mark.parametrize("seed", seeds(150))
def test_a_text_is_allowed_just_if_it_is_a_span_within_the_bounds(seed):
    rng = random.Random(seed)
    source, schema = random_source(rng), random_conditions(rng)
    is_allowed, is_valid, spans = (
        judge(JsonSchema(schema, source=source)),
        validator(schema).is_valid,
        spans_of(source),
    )
    if "pattern" in schema:
        wanted = set(filter(is_valid, spans))
    else:
        kept = {text for text in spans if is_valid(text) and is_valid(collapsed(text))}
        wanted = kept | set(map(collapsed, kept))
    substrings = {source[start:end] for start, end in itertools.combinations(range(len(source) + 1), 2)}
    for text in {"", "zz", *substrings, *map(collapsed, substrings)}:
        # One run of blanks may be collapsed while another is not, which `wanted` does not list.
        if text in wanted or collapsed(text) not in wanted:
            assert is_allowed(dumps(text)) == is_allowed(json.dumps(text)) == (text in wanted), (source, text)


@pytest.mark.parametrize("seed", seeds(60))
def test_a_walk_ends_in_time_with_valid_quotes_at_their_offsets(seed):
    rng = random.Random(seed)
    source, item = random_source(rng) + " ab a\n b1", random_conditions(rng)
    schema = rng.choice(
        [
            {"type": "array", "items": item, "minItems": 1},
            {"type": "array", "items": item, "uniqueItems": True},
            {"type": "object", "propertyNames": item, "additionalProperties": item},
        ]
    )
    constraint = JsonSchema(schema, source=source)
    try:
        guide = structgen.compile(constraint, wordy_vocabulary())
    except structgen.UnsatisfiableError:
        assert not any(
            validator(item).is_valid(collapsed(text)) and validator(item).is_valid(text)
            for text in spans_of(source)
        )
        return

    def compare(matcher, options):
        if rng.random() < 0.1:
            assert options == allowed_one_by_one(matcher)

    for _ in range(4):
        text = walk(guide, rng, tokens_needed(guide) + rng.randint(0, 25), compare)
        value = structgen.parse(constraint, text)
        validator(schema).validate(json.loads(text))
        validator(schema).validate(value)
        assert len(value) == len(json.loads(text))
        for quote in [*value, *value.values()] if isinstance(value, dict) else value:
            assert source[quote.start : quote.end] == quote
            assert quote in spans_of(source)


@pytest.mark.parametrize(
    ("source", "text", "is_allowed"),
    [
        ("Anna's well-known café", "Anna", True),
        ("Anna's well-known café", "known café", True),
        ("Anna's well-known café", "Ann", False),
        ("Anna's well-known café", "anna", False),
        ("cafe\u0301 au lait", "cafe", False),
        ("co\xadoperate", "co", False),
        ("他于1990年演唱", "1990年演", True),
        ("他于1990年演唱", "于19", False),
        ("서울에서", "서울", True),
        ("ที่นี่", "ท", False),
        ("नमस्ते दुनिया", "नम", False),
        ("🇩🇪🇫🇷", "🇫🇷", True),
        ("🇩🇪🇫🇷", "🇪🇫", False),
        ("👍🏽", "👍", False),
        ("a\n b\tc", "a b\tc", True),
        ("a b", "a\nb", False),
    ],
)
def test_where_a_quote_may_start_and_end(source, text, is_allowed):
    assert bool(structgen.check(JsonSchema(QUOTE, source=source), dumps(text))) == is_allowed


def test_the_mask_of_a_long_source_is_exact_on_a_real_vocabulary():
    encoding, vocabulary = llama3()
    rng = random.Random(0)
    source = encoding.decode(rng.choices(range(256, 60_000), k=30_000))
    text = " ".join(source[5000:5100].split()[1:4])
    matcher = structgen.compile(JsonSchema(QUOTE, source=source), vocabulary).matcher(50)
    for step, token in enumerate([ord('"') - 33, *encoding.encode(dumps(text)[1:])]):
        if step < 3:
            assert allowed(matcher) == allowed_one_by_one(matcher)
        assert matcher.advance(token)
    assert matcher.is_complete


def test_a_source_that_repeats_itself_stays_within_the_work_limit():
    guide = structgen.compile(JsonSchema(QUOTE | {"minLength": 200}, source="ab " * 5000), wordy_vocabulary())
    assert json.loads(walk(guide, random.Random(0), 150)).startswith("ab ab ")


def test_a_character_that_the_vocabulary_lacks_is_in_no_quote():
    vocabulary = structgen.Vocabulary([*SINGLE_BYTES[:128], None], [128])
    guide = structgen.compile(JsonSchema(QUOTE, source="a é b"), vocabulary)
    assert {walk(guide, random.Random(seed), 20) for seed in range(20)} == {'"a"', '"b"'}


def test_a_constraint_travels_with_its_source():
    constraint = JsonSchema({"type": "string", "x-quote": "decimal"}, source="1.234 €", locale="de-DE")
    for copy in (from_data(to_data(constraint)), pickle.loads(pickle.dumps(constraint))):
        assert copy == constraint
        assert structgen.parse(copy, '"1.234"').value == 1234
    assert constraint != JsonSchema({"type": "string", "x-quote": "decimal"}, source="1.234 €", locale="en")


def test_a_chunk_travels_with_what_its_document_says_about_its_numbers():
    def chunk_of(document):
        whole = JsonSchema({"type": "string", "x-quote": "integer"})
        return sourcing.for_chunk(sourcing.with_source(whole, SourceText(document).part(0, 5)))

    german, english = chunk_of("1.234 at 2,50 €"), chunk_of("1.234 at $2.50")
    assert german != english
    assert [judge(from_data(to_data(chunk)))('"1.234"') for chunk in (german, english)] == [True, False]


def test_a_list_without_repeats_has_each_converted_value_once():
    schema = {"items": {"type": "string", "x-quote": "decimal"}, "uniqueItems": True}
    is_allowed = judge(JsonSchema(schema, source="$5.00 and 6"))
    assert [is_allowed(text) for text in ('["$5.00", "6"]', '["$5.00", "5.00"]')] == [True, False]


def test_two_strings_that_become_one_text_of_the_source_are_an_error():
    schema = {"items": {"anyOf": [QUOTE, {"const": "a\nb"}]}, "uniqueItems": True}
    with pytest.raises(structgen.OutputError, match="must differ"):
        structgen.parse(JsonSchema(schema, source="a\nb"), '["a b", "a\\nb"]')


def test_an_item_that_contains_asks_for_is_a_quote():
    assert structgen.parse(JsonSchema({"contains": QUOTE}, source="a\nb"), '["z", "a b"]') == ["z", "a\nb"]


def test_bounds_on_a_number_apply_to_its_converted_value():
    is_allowed = judge(
        JsonSchema({"type": "string", "x-quote": "decimal", "minimum": 10}, source="4.13 or 20")
    )
    assert (is_allowed('"4.13"'), is_allowed('"20"')) == (False, True)


def test_a_search_that_an_output_could_not_finish_is_refused_at_once():
    rng = random.Random(0)
    source = " ".join(str(rng.randrange(10**4)) for _ in range(30_000)) + " a@b"
    assert judge(JsonSchema(QUOTE | {"pattern": "^a@", "maxLength": 1000}, source=source))('"a@b"')
    with pytest.raises(structgen.LimitError, match="Start the pattern with"):
        judge(JsonSchema(QUOTE | {"pattern": "@", "maxLength": 1000}, source=source))


def test_a_schema_without_quotes_is_stored_without_the_source():
    assert to_data(JsonSchema({"type": "string"}, source="a")) == to_data(JsonSchema({"type": "string"}))


def test_listed_strings_and_negations_meet_quotes():
    def allowed_of(schema):
        is_allowed = judge(JsonSchema(schema, source="red and\ngreen"))
        return [text for text in ("red", "blue", "green", "and green") if is_allowed(dumps(text))]

    assert allowed_of(QUOTE | {"enum": ["red", "blue"]}) == ["red"]
    assert allowed_of(QUOTE | {"not": {"const": "red"}}) == ["green"]
    assert allowed_of({"oneOf": [QUOTE, {"type": "null"}]}) == ["red", "green", "and green"]
    assert allowed_of({"enum": ["red", "blue"], "not": QUOTE}) == ["blue"]
    with pytest.raises(structgen.UnsupportedError, match='"x-quote" at #/not'):
        allowed_of({"type": "string", "not": QUOTE})


def test_a_key_is_a_quote_only_in_the_alternative_that_says_so():
    def branch(tag, value):
        return {"type": "object", "properties": {"tag": {"const": tag}, "value": value}, "required": ["tag"]}

    branches = [branch("sum", {"type": "string", "x-quote": "integer"}), branch("note", {"type": "string"})]
    constraint = JsonSchema({"anyOf": branches}, source="a loss of -5")
    assert structgen.parse(constraint, '{"tag": "sum", "value": "5"}')["value"].value == -5
    assert structgen.parse(constraint, '{"tag": "note", "value": "5"}')["value"] == "5"


@pytest.mark.parametrize(
    ("schema", "options", "error", "message"),
    [
        (QUOTE, {}, structgen.UsageError, "the quote at # needs a text"),
        (QUOTE, {"source": b"a"}, structgen.UsageError, "as a str, not bytes"),
        (QUOTE, {"source": "a\ud800"}, structgen.UsageError, "lone surrogate at character 1"),
        (QUOTE, {"source": " \n"}, structgen.UnsatisfiableError, "nothing to quote for #"),
        (QUOTE, {"source": "a " * 2_500_001}, structgen.LimitError, "Use extract"),
        (QUOTE, {"source": "a", "locale": "German"}, structgen.UsageError, 'such as "de_DE"'),
        ({"x-quote": "money"}, {"source": "a"}, structgen.ConstraintError, "true, or one of date, date-time"),
        (
            {"type": "number", "x-quote": "number"},
            {"source": "1"},
            structgen.ConstraintError,
            'needs "type": "string"',
        ),
        (
            {"propertyNames": {"x-quote": "integer"}},
            {"source": "1"},
            structgen.UnsupportedError,
            "can't be a key",
        ),
    ],
    ids=range(9),
)
def test_a_mistake_gets_a_message_that_names_it(schema, options, error, message):
    with pytest.raises(error, match=message):
        structgen.compile(JsonSchema(schema, **options), wordy_vocabulary())


def test_a_verdict_says_that_the_source_lacks_the_text():
    verdict = structgen.check(JsonSchema({"items": QUOTE}, source="Anna"), '["Ann"]')
    assert (verdict.keyword, verdict.path) == ("x-quote", "$[0]")
    assert "'Ann' does not stand in the source as whole words" in verdict.message


def test_a_report_needs_no_source():
    assert "x-quote" in [keyword.name for keyword in structgen.check(QUOTE).enforced]
