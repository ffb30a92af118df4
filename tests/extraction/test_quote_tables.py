"""Quotes in the records, tables, scores and review page of an extraction."""

import csv
import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow.parquet
import pydantic
import pytest
from pages import ROOT
from scripted import scripted_model

import structgen
from structgen import Quote, Quoted
from structgen.cli.main import main
from structgen.extraction import evaluation, overlap_scores
from structgen.extraction.plan import Plan
from structgen.extraction.rows import Template

ROWS = [
    {"id": "a", "text": "  =Ann\fpaid (180.00) on 03/02/2024 9:30."},
    {"id": "b", "text": "Ann paid nothing."},
]
ANSWER = '{"who": "=Ann", "total": "180.00", "day": "03/02/2024", "at": "03/02/2024 9:30"}'


class Payment(pydantic.BaseModel):
    who: Quote
    total: Quoted[Decimal]
    day: Quoted[date]
    at: Quoted[datetime]


def written(tmp_path, name):
    structgen.extract_to_file(scripted_model(ANSWER), ROWS, Payment, tmp_path / name)
    return tmp_path / name


def test_a_record_has_typed_values_and_their_places(tmp_path):
    good, bad = map(json.loads, written(tmp_path, "out.jsonl").read_text().splitlines())
    assert good["value"] == {
        "who": "=Ann",
        "total": "-180.00",
        "day": "2024-03-02",
        "at": "2024-03-02T09:30:00",
    }
    assert good["quotes"]["/who"] == {"text": "=Ann", "start": 2, "end": 6, "page": 1}
    assert good["quotes"]["/day"] == {
        "text": "03/02/2024",
        "start": 24,
        "end": 34,
        "page": 2,
        "type": "date",
        "ambiguous": True,
    }
    assert "nothing to quote for #/properties/total" in bad["error"]


def test_a_csv_file_has_each_place_beside_its_value(tmp_path):
    with written(tmp_path, "out.csv").open(newline="") as file:
        good, _ = csv.DictReader(file)
    assert list(good.items())[1:11] == [
        *{"who": "'=Ann", "who.start": "2", "who.end": "6", "who.page": "1"}.items(),
        *{"total": "-180.00", "total.text": "(180.00)", "total.start": "12", "total.end": "20"}.items(),
        *{"total.page": "2", "total.ambiguous": "true"}.items(),
    ]


def test_a_parquet_file_has_real_types(tmp_path):
    good, bad = pyarrow.parquet.read_table(written(tmp_path, "out.parquet")).to_pylist()
    assert (good["total"], good["day"], good["at"]) == (
        Decimal(-180),
        date(2024, 3, 2),
        datetime(2024, 3, 2, 9, 30),
    )
    assert (type(good["total"]), good["day.ambiguous"], bad["total"], bad["total.start"]) == (
        Decimal,
        True,
        None,
        None,
    )


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet", "out.xlsx"])
def test_each_format_can_be_reviewed(tmp_path, name):
    (tmp_path / "in.json").write_text(json.dumps(ROWS))
    assert main(["review", str(written(tmp_path, name)), "--input", str(tmp_path / "in.json")]) == 0
    page = (tmp_path / "out.html").read_text()
    assert "-180" in page
    assert "total.start" not in page


def test_a_raw_schema_gives_the_same_record():
    kinds = {"who": True, "total": "decimal", "day": "date", "at": "date-time"}
    schema = {
        "type": "object",
        "properties": {key: {"type": "string", "x-quote": kind} for key, kind in kinds.items()},
    }
    raw, typed = (
        next(structgen.extract(scripted_model(ANSWER), ROWS, output)) for output in (schema, Payment)
    )
    assert raw.to_dict() == typed.to_dict()
    assert raw.value["total"] == typed.value.total


def test_a_quote_comes_from_the_document_and_not_from_the_rest_of_the_prompt():
    rows = [{"question": "Is it Bob?", "text": "It is Ann."}]
    model = scripted_model({'"Bob"': 9, '"Ann"': 1})
    [record] = structgen.extract(model, rows, Quote, instruction="{question}\n{text}")
    assert (record.value, record.value.start) == ("Ann", 6)


def test_f1_counts_words_for_a_text_and_names_for_a_list():
    expected = [{"en": "the red fox", "zh": "民谣摇滚", "names": ["A b", "c"], "n": 1}] * 2
    found = [{"en": "Red fox!", "zh": "摇滚", "names": ["a B", "d"]}, {"en": "fox den", "names": []}]
    wanted = {"en": (1 + 0.5) / 2, "zh": (2 / 3 + 0) / 2, "names": 2 * 1 / (2 + 4)}
    assert overlap_scores.f1_by_field(found, expected) == pytest.approx(wanted)


@pytest.mark.parametrize("total", [-180, "-180.0", "(180.00)"])
def test_evaluate_compares_a_quoted_by_its_value(tmp_path, total):
    (tmp_path / "data.json").write_text(
        json.dumps([ROWS[0] | {"expected": {"total": total, "day": "03/02/2024"}}])
    )
    plan = Plan(Payment, Template(None, "text"), {})
    cases = evaluation.read_cases(tmp_path / "data.json", plan, None)
    assert evaluation.evaluate(scripted_model(ANSWER), plan, cases, [], True)["accuracy"] == 1


def test_the_commands_take_a_document_as_source_and_warn_of_an_ambiguous_value(tmp_path, capsys, monkeypatch):
    (tmp_path / "day.json").write_text('{"type": "string", "x-quote": "date"}')
    flags = [
        "--schema",
        str(tmp_path / "day.json"),
        "--source",
        str(ROOT / "examples/data/invoices/alder-print.pdf"),
    ]
    assert [main(["check", text, *flags]) for text in ('"03/02/2024"', '"2024-02-03"')] == [0, 1]
    monkeypatch.setattr(structgen, "load", lambda *_, **__: scripted_model('"03/02/2024"'))
    capsys.readouterr()
    assert main(["generate", "When?", *flags]) == 0
    printed = capsys.readouterr()
    assert (printed.out, "'03/02/2024' is ambiguous" in printed.err) == ('"2024-02-03"\n', True)


def test_evaluate_scores_spans_and_splits_long_texts(tmp_path):
    rows = [
        {"text": "Ann met Bob.", "expected": {"names": ["Ann", "Bob"]}, "spans": [[0, 3], [8, 11]]},
        {
            "text": "Nobody came at all. " * 9 + "Then Ann did.",
            "expected": {"names": ["Ann"]},
            "spans": [[185, 188]],
        },
    ]
    (tmp_path / "data.json").write_text(json.dumps(rows))
    model = scripted_model(lambda prompt: {'{"names": ["Ann"]}' if "Ann" in prompt else '{"names": []}': 1})
    plan = Plan(
        pydantic.create_model("Names", names=(list[Quote], ...)), Template(None, "text"), {}, chunk_tokens=60
    )
    cases = evaluation.read_cases(tmp_path / "data.json", plan, None)
    for is_constrained in (True, False):
        scores = evaluation.evaluate(model, plan, cases, [], is_constrained)
        assert (scores["valid"], scores["f1"]) == (1, {"names": 0.8})
        assert scores["spans"] == pytest.approx({"precision": 1, "recall": 2 / 3, "f1": 0.8})
