"""Few-shot examples: how they are checked, and what the model reads."""

import json
from datetime import date
from decimal import Decimal

import pydantic
import pytest
from scripted import scripted_model

import structgen
from structgen import Quote, Quoted
from structgen.cli.main import main

TEXT = "Ann paid (1,200.50) on March 4, 2024."
SHOWN = '{"who": "Ann", "total": "(1,200.50)", "day": "March 4, 2024"}'


class Payment(pydantic.BaseModel):
    who: Quote
    total: Quoted[Decimal]
    day: Quoted[date] | None


def prompt_with(examples, output=Payment):
    model = scripted_model('{"who": "Bob", "total": "5", "day": null}')
    [record] = structgen.extract(model, ["Bob paid 5."], output, examples=examples, instruction="Read:")
    assert record.quotes["/who"]["start"] == 0
    return model.script.prompts[0]


@pytest.mark.parametrize(
    "value",
    [
        {"day": "March 4, 2024", "total": "1,200.50", "who": "Ann"},
        {"who": "Ann", "total": -1200.5, "day": "2024-03-04"},
        {"who": "Ann", "total": Decimal("-1200.50"), "day": date(2024, 3, 4)},
        Payment(who="Ann", total="(1,200.50)", day=date(2024, 3, 4)),
    ],
)
def test_an_example_is_shown_as_the_model_should_write_it(value):
    assert prompt_with([(TEXT, value)]).endswith(f"Read:\n{TEXT}\n{SHOWN}\n\nRead:\nBob paid 5.\n")


@pytest.mark.parametrize("name", ["examples.jsonl", "examples.csv"])
def test_examples_come_from_a_file(tmp_path, name):
    as_csv = f'Text,Expected\r\n"{TEXT}","{SHOWN.replace(chr(34), chr(34) * 2)}"\r\n'
    as_json = json.dumps({"text": TEXT, "expected": json.loads(SHOWN)})
    (tmp_path / name).write_text(as_csv if "csv" in name else as_json, "utf-8-sig")
    assert SHOWN in prompt_with(tmp_path / name)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (
            [(TEXT, json.loads(SHOWN)), (TEXT, {"who": "Zoe", "total": "4", "day": None})],
            r"(?s)example 2: .*\$\.who",
        ),
        ([(TEXT, {"who": "Ann", "total": 7, "day": None})], r"(?s)example 1: .*\$\.total"),
        ([(TEXT, {"who": "Ann"})], "(?s)example 1: .*'total' is a required"),
        ([("", {})], "example 1: the field 'text' is empty"),
        ([(TEXT, object())], "can't be written as JSON"),
        ([TEXT], r"example 1 must be a \(text, value\) pair"),
        ({TEXT: 1}, "examples are a list"),
    ],
)
def test_a_bad_example_is_refused_before_the_run(examples, message):
    with pytest.raises(structgen.UsageError, match=message):
        structgen.extract(scripted_model("null"), [], Payment, examples=examples)


def test_a_record_s_own_value_can_be_an_example():
    model = scripted_model("[]")
    list(structgen.extract(model, ["c"], set[Quote], examples=[("a\nb", {"a\nb"})]))
    assert '["a b"]' in model.script.prompts[0]


def test_the_command_checks_examples_before_it_loads_a_model(tmp_path, capsys):
    for name, text in {
        "schema.json": '{"type": "integer"}',
        "in.jsonl": '"a"',
        "shots.jsonl": '{"text": "a", "expected": "b"}',
    }.items():
        (tmp_path / name).write_text(text)
    flags = {"--schema": "schema.json", "--examples": "shots.jsonl", "--out": "out.jsonl", "--model": "none"}
    assert (
        main(
            [
                "extract",
                str(tmp_path / "in.jsonl"),
                *(f"{flag}={tmp_path / name}" for flag, name in flags.items()),
            ]
        )
        == 2
    )
    assert "can't use example 1" in capsys.readouterr().err


def test_a_run_does_not_resume_with_other_examples(tmp_path):
    def run(value):
        structgen.extract_to_file(
            scripted_model("1"), ["a"], int, tmp_path / "out.jsonl", examples=[("b", value)]
        )

    run(1)
    run(1)
    with pytest.raises(structgen.UsageError, match="another set of options"):
        run(2)


def test_a_chat_model_follows_its_examples(model):
    examples = [(f"I like {fruit}.", fruit.upper()) for fruit in ("pears", "plums", "figs")]
    [record] = structgen.extract(model, ["I like apples."], str, examples=examples, max_tokens=10)
    assert record.value == "APPLES"
