"""Texts that are split into chunks, whose answers are merged. The model is a script that reads its chunk."""

import json
import random
import re
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest
from generators import seeds
from scripted import scripted_model

import structgen
from structgen import Quote, Quoted

FILLER = "Nothing more is said here."


def reading_model(answer_for):
    """A model that answers with what a function makes of the text in its prompt."""
    return scripted_model(
        lambda prompt: {json.dumps(answer_for(prompt.rpartition("as JSON:\n")[2]), ensure_ascii=False): 1}
    )


def first(pattern, text):
    return next(iter(re.findall(pattern, text)), None)


def document(*sentences):
    """The sentences, each far from the others."""
    return (f" {FILLER}" * 5 + " ").join(sentences)


def record_for(model, text, output, **options):
    [record] = structgen.extract(model, [text], output, **{"chunk_tokens": 100, **options})
    return record


class Contract(pydantic.BaseModel):
    seller: Quote
    fee: Quoted[Decimal] | None
    codes: list[Quote]


def contract_in(text):
    return {
        "seller": first(r"by (\w+)", text),
        "fee": first(r"of (\S+) EUR", text),
        "codes": re.findall(r"K\d+", text),
    }


def test_facts_from_different_chunks_make_one_value_with_offsets_in_the_whole_text():
    text = "\n  " + document(
        "你好 K1 is first.", "Sold by Norvik at 2,5 kg.\f", "A fee of 1.234 EUR. K2 is last."
    )
    record = record_for(reading_model(contract_in), text, Contract)
    assert (record.error, record.finish_reason, record.forced, record.conflicts) == (None, "stop", [], {})
    assert record.to_dict()["value"] == {"seller": "Norvik", "fee": "1234", "codes": ["K1", "K2"]}
    assert (record.value.seller.start, record.value.fee.ambiguous) == (text.index("Norvik"), False)
    assert {
        pointer: (text[place["start"] : place["end"]], place["page"])
        for pointer, place in record.quotes.items()
    } == {
        "/seller": ("Norvik", 1),
        "/fee": ("1.234", 2),
        "/codes/0": ("K1", 1),
        "/codes/1": ("K2", 2),
    }


@pytest.mark.parametrize("item", [Quote, str])
@pytest.mark.parametrize("seed", seeds(6))
def test_a_list_has_each_mention_once_however_the_chunks_overlap(seed, item):
    rng = random.Random(seed)
    text = "".join(f"Go K{rng.randrange(4)}.{rng.choice([' ', ' ', chr(10)])}" for _ in range(60))
    model = reading_model(lambda chunk: re.findall(r"K\d", chunk))
    record = record_for(model, text, list[item], chunk_tokens=rng.randint(60, 140), repair=False)
    assert sum(prompt.count("Go") for prompt in model.script.prompts) > 60, "the chunks overlap"
    assert record.value == re.findall(r"K\d", text)
    if item is Quote:
        assert [quote.start for quote in record.value] == [
            found.start() for found in re.finditer(r"K\d", text)
        ]


def test_chunks_end_at_sentences_and_cover_the_text():
    sentences = [f"Sentence {number} has a few words." for number in range(30)]
    model = reading_model(lambda chunk: [])
    record_for(model, " ".join(sentences), list[str])
    chunks = [prompt.rpartition("as JSON:\n")[2] for prompt in model.script.prompts]
    assert all(len(chunk) <= 100 and chunk.endswith(".") for chunk in chunks)
    assert all(any(sentence in chunk for chunk in chunks) for sentence in sentences)


def test_a_text_past_the_window_is_split_without_being_asked():
    text = " ".join([*[FILLER] * 200, "Sold by Norvik."])
    record = record_for(reading_model(contract_in), text, Contract, chunk_tokens=None)
    assert record.value.seller.start == text.index("Norvik")


def test_a_long_text_is_an_error_if_the_answers_cannot_be_merged():
    record = record_for(scripted_model("a"), FILLER * 200, structgen.Regex("a"), chunk_tokens=None)
    assert "context window" in record.error


def test_a_text_that_fits_is_not_split():
    model = reading_model(contract_in)
    assert record_for(model, "Sold by Norvik.", Contract).value.seller == "Norvik"
    assert len(model.script.prompts) == 1


def test_a_text_that_leaves_just_enough_room_is_not_split():
    model = reading_model(lambda chunk: 7)
    assert record_for(model, FILLER * 148, int, chunk_tokens=None).value == 7
    assert [3850 < len(prompt) < 4000 for prompt in model.script.prompts] == [True]


@pytest.mark.parametrize("padding", range(120, 180, 4))
def test_an_amount_or_a_date_is_whole_in_some_chunk_wherever_the_cut_falls(padding):
    text = ("ab " * 60)[:padding] + " $1.2 million am 4. März 2024 " + "cd " * 60
    output = pydantic.create_model("Deal", a=(Quoted[Decimal] | None, ...), b=(Quoted[date] | None, ...))
    model = reading_model(
        lambda chunk: {"a": first(r"\$1.2(?: million)?", chunk), "b": first(r"4\. März 2024", chunk)}
    )
    record = record_for(model, text, output, chunk_tokens=180)
    assert (record.to_dict()["value"], record.conflicts) == ({"a": "1200000", "b": "2024-03-04"}, {})


def test_a_number_that_the_model_respells_is_not_taken_for_a_repeat():
    model = reading_model(lambda chunk: [1200.0] * chunk.count("1,200"))
    assert record_for(model, f"Paid 1,200 in May. {FILLER * 3} Paid 1,200 in June.", list[float]).value == [
        1200,
        1200,
    ]


def test_an_item_that_may_be_a_repeat_or_not_is_dropped_and_reported():
    model = reading_model(lambda chunk: ["yes"] * chunk.count("agreed"))
    record = record_for(
        model, f"Ann agreed. {FILLER} {FILLER} {FILLER} Bob agreed.", list[Literal["yes", "no"]]
    )
    assert (record.value, record.conflicts) == (["yes"], {"": [["yes"], ["yes", "yes"]]})


def test_an_optional_object_is_merged_key_by_key_and_is_null_if_it_is_not_whole():
    class Address(pydantic.BaseModel):
        city: str
        street: str

    model = reading_model(lambda text: {"city": first(r"in (\w+)", text), "street": first(r"at (\w+)", text)})
    assert record_for(model, document("Born in Leeds.", "Died at Elm."), Address | None).value == Address(
        city="Leeds", street="Elm"
    )
    empty = record_for(model, document("Born.", "Died."), Address | None)
    assert (empty.value, empty.error, empty.conflicts) == (None, None, {})
    half = record_for(model, document("Born in Leeds.", "Died."), Address | None)
    assert (half.value, half.forced, half.conflicts) == (
        None,
        [""],
        {"": [None, {"city": "Leeds", "street": None}]},
    )


def test_where_chunks_disagree_the_record_says_so():
    text = document("Sold by Alder.", "Sold by Norvik.", "Sent by Norvik.")
    record = record_for(reading_model(contract_in), text, Contract)
    assert (record.value.seller, record.conflicts) == ("Norvik", {"/seller": ["Norvik", "Alder"]})


def test_the_surer_chunk_wins_a_tie():
    def answers(prompt):
        if "Perhaps" in prompt:
            return {'"a"': 6, '"b"': 4}
        return {'"b"': 1} if "Surely" in prompt else {"null": 1}

    record = record_for(
        scripted_model(answers), document("Perhaps a.", "Surely b."), Literal["a", "b"], confidence=True
    )
    assert (record.value, record.conflicts) == ("b", {"": ["b", "a"]})
    assert record.confidence == {"": pytest.approx(1, abs=0.01)}


def test_a_required_fact_that_no_chunk_has_is_an_error_and_is_not_invented():
    record = record_for(reading_model(contract_in), document("K1 is here.", "K2 too."), Contract)
    assert re.match(r"none of the text's \d chunks has /seller", record.error)
    assert record.rejected == {"seller": None, "fee": None, "codes": ["K1", "K2"]}


def test_a_raw_schema_is_merged_through_references_and_checked_as_a_whole():
    schema = {
        "$defs": {
            "party": {
                "type": "object",
                "properties": {"name": {"type": "string"}, "city": {"type": "string"}},
                "required": ["name", "city"],
            }
        },
        "type": "object",
        "properties": {
            "party": {"$ref": "#/$defs/party"},
            "codes": {"type": "array", "items": {"type": "string"}, "minItems": 2, "uniqueItems": True},
            "note": {"type": "string"},
        },
        "required": ["party", "codes"],
    }
    model = reading_model(
        lambda text: {
            "party": {"name": first(r"by (\w+)", text), "city": first(r"in ([A-Z]\w+)", text)},
            "codes": re.findall(r"K\d", text),
        }
    )
    record = record_for(model, document("K1 by Norvik.", "K2 in Leeds.", "K1 again."), schema)
    assert record.value == {"party": {"name": "Norvik", "city": "Leeds"}, "codes": ["K1", "K2"]}
    assert (
        "$.codes: ['K1'] is too short"
        in record_for(model, document("K1 by Norvik.", "Done in Leeds."), schema).error
    )


def test_a_list_that_outgrows_its_bound_is_cut_and_reported():
    model = reading_model(lambda chunk: re.findall(r"K\d", chunk))
    record = record_for(
        model, document("K1.", "K2.", "K3."), Annotated[list[Quote], pydantic.Field(max_length=2)]
    )
    assert (record.value, record.forced) == (["K1", "K2"], [""])
    assert record.conflicts == {"": [["K1", "K2"], ["K1", "K2", "K3"]]}


def test_a_forced_item_is_reported_at_its_place_in_the_joined_list():
    model = reading_model(lambda chunk: [code.replace("K2", "Z") for code in re.findall(r"K\d", chunk)])
    record = record_for(model, f"K1. {FILLER * 2}\n\nK2. {FILLER * 2}", list[Literal["K1", "K2"]])
    assert (len(record.value), record.forced) == (2, ["/1"])


def test_validators_run_once_on_the_merged_value():
    seen = []
    output = Annotated[list[Quote], pydantic.AfterValidator(lambda codes: seen.append(codes) or codes[::-1])]
    text = document("K1.", "K2.")
    record = record_for(reading_model(lambda chunk: re.findall(r"K\d", chunk)), text, output)
    assert seen == [["K1", "K2"]]
    assert record.quotes["/0"]["start"] == text.index("K2")


def test_a_run_of_long_texts_resumes_with_the_same_result(tmp_path):
    rows = [document(f"Sold by Firm{number}.", f"K{number} too.") for number in range(4)]

    def run(name, given, **options):
        model = reading_model(contract_in)
        structgen.extract_to_file(model, given, Contract, tmp_path / name, **{"chunk_tokens": 100, **options})
        return "".join(model.script.prompts)

    def failing():
        yield from rows[:2]
        raise OSError("the share went away")

    run("whole.jsonl", rows)
    with pytest.raises(OSError, match="went away"):
        run("resumed.jsonl", failing())
    with pytest.raises(structgen.UsageError, match="another set of options"):
        run("resumed.jsonl", rows, chunk_tokens=90)
    assert "Firm1" not in run("resumed.jsonl", rows)
    assert (tmp_path / "resumed.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        (str, {"chunk_tokens": 3}, "chunk_tokens must be a whole number from 16"),
        (structgen.Regex("a"), {"chunk_tokens": 99}, "only JSON can be merged"),
        (Quote, {"instruction": "{title} {body}"}, "Say which of them is the document"),
        (Quote, {"source": "a"}, "its own source"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(output, options, message):
    with pytest.raises(structgen.UsageError, match=message):
        structgen.extract(scripted_model("null"), [], output, **options)
