"""`structgen evaluate` scores outputs fairly, and reports the scores."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import pydantic
import pytest
from scripted import scripted_model

import structgen
from structgen.cli.main import main
from structgen.compilers.interface import outline_of
from structgen.extraction import scores
from structgen.extraction.comparison import Comparer

SCHEMA = {
    "type": "object",
    "properties": {"capital": {"enum": ["Paris", "Oslo", "Lima"]}, "about": {"type": "string"}},
    "required": ["capital", "about"],
    "additionalProperties": False,
}
ROWS = [
    {
        "text": f"{city} is the capital of {land}.",
        "expected": {"capital": city, "about": f"{city} is the capital of {land}."},
    }
    for city, land in [("Paris", "France"), ("Oslo", "Norway"), ("Bern", "Switzerland")]
]


@pytest.mark.parametrize(
    ("text", "value", "is_valid"),
    [
        ('{"a": 1}', {"a": 1}, True),
        ('Sure [1]:\n```json\n{"a": 1}\n```\nDone.', {"a": 1}, True),
        ('```\n{"a": 1}', {"a": 1}, True),
        ('Not {"b": 2} but {"a": 1}.', {"a": 1}, True),
        ('It is {"a": 2}', {"a": 2}, False),
        ('{"a": 1', scores.UNREADABLE, False),
    ],
)
def test_the_unconstrained_side_gets_a_fair_parse(text, value, is_valid):
    assert scores.fair_parse(text, lambda found: found == {"a": 1}) == (value, is_valid)


def test_scores_by_hand():
    expected = [scores.fields_of({"n": 1, "in": {"x": None}, "s": "the cat sat down"})] * 4
    outputs = [
        ({"n": 1.0, "in": {"x": None}, "s": "the cat sat down"}, True),
        ({"n": True, "s": "the cats ran off"}, False),
        ({"n": 1, "in": {"x": 0}, "s": 5}, False),
        (scores.UNREADABLE, False),
    ]
    found = scores.score(outputs, expected, ["s"])
    assert (found["valid"], found["accuracy"], found["fields"]) == (0.25, 0.5, {"n": 0.5, "in.x": 0.5})
    assert found["rouge"]["s"] == pytest.approx(
        {"rouge1": 1.5 / 4, "rouge2": (1 + 1 / 3) / 4, "rougeL": 1.5 / 4}
    )


@pytest.fixture
def command(tmp_path, monkeypatch, model, capsys):
    monkeypatch.chdir(tmp_path)
    loaded = []
    monkeypatch.setattr(structgen, "load", lambda name, **options: loaded.append(options) or model)
    Path("schema.json").write_text(json.dumps(SCHEMA))
    Path("data.json").write_text(json.dumps(ROWS))

    def run(*flags):
        status = main(["evaluate", "data.json", "--schema", "schema.json", "--max-tokens", "24", *flags])
        return status, *capsys.readouterr(), loaded

    return run


def test_both_sides_as_json_and_a_threshold(command):
    status, printed, said, _ = command("--json", "--min-valid", "1", "--min-accuracy", "0.9")
    ours, free = json.loads(printed)["sides"].values()
    assert (status, ours["valid"], ours["fields"]) == (1, 1, {"capital": pytest.approx(2 / 3)})
    assert "field accuracy is 0.667, under 0.9" in said and "valid" not in said
    assert free["valid"] < 1 and ours["rouge"]["about"]["rouge1"] > 0
    assert (
        0 < ours["latency_seconds"]["p50"] <= ours["latency_seconds"]["p95"] and ours["tokens_per_second"] > 0
    )


def test_a_table_of_backends_and_beams(command):
    flags = [
        "--backend",
        "transformers",
        "--backend",
        "vllm",
        "--beams",
        "2",
        "--limit",
        "1",
        "--batch-size",
        "4",
    ]
    status, printed, _, loaded = command(*flags, "--min-accuracy", "1")
    assert loaded == [{"backend": "transformers", "batch_size": 4}, {"backend": "vllm", "batch_size": 4}]
    assert status == 0 and "vllm, beam 2" in printed and "about, ROUGE-L" in printed
    assert printed.splitlines()[3].split() == ["valid", *["100.0%"] * 4]


def test_a_row_without_its_answer_is_refused(command):
    Path("data.json").write_text(json.dumps([*ROWS, {"text": "a"}]))
    status, _, said, loaded = command()
    assert (status, loaded) == (2, []) and "row 4" in said and "'expected'" in said


class Order(pydantic.BaseModel):
    price: Decimal | None
    code: str
    at: datetime.datetime
    tags: set[str]
    steps: list[str]


@pytest.mark.parametrize(
    ("name", "found", "wanted", "outcome"),
    [
        ("price", 19.9, "19.90", "right"),
        ("price", "19.9", "19.90", "right"),
        ("price", 19.9, "19.91", "wrong"),
        ("price", True, 1, "wrong"),
        ("price", None, 0, "missing"),
        ("price", 0, None, "invented"),
        ("code", "007", "7", "wrong"),
        ("at", "2024-03-04T10:00:00Z", "2024-03-04 11:00+01:00", "right"),
        ("at", "2024-03-04T10:00:00Z", "2024-03-04T10:00:00", "wrong"),
        ("tags", ["a", "b"], ["b", "a"], "right"),
        ("tags", [], ["a"], "missing"),
        ("steps", ["a", "b"], ["b", "a"], "wrong"),
    ],
)
def test_values_are_compared_by_their_types(name, found, wanted, outcome):
    assert Comparer(outline_of(structgen.JsonSchema(Order))).outcome(found, wanted, name) == outcome


def test_the_misses_are_counted_by_kind_and_written_with_their_ids(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cases = {"a": ("1", "1.0"), "b": ("2", 3), "c": ("null", 3), "d": ("4", None)}
    rows = [{"sku": sku, "text": text, "expected": {"n": wanted}} for sku, (text, wanted) in cases.items()]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    (tmp_path / "s.json").write_text(
        '{"type": "object", "properties": {"n": {"type": ["number", "null"]}}, "required": ["n"]}'
    )
    model = scripted_model(lambda prompt: {f'{{"n": {prompt.split()[-1]}}}': 1})
    monkeypatch.setattr(structgen, "load", lambda *_, **__: model)
    command = ["evaluate", "in.json", "--schema", "s.json", "--id-field", "sku", "--misses"]
    assert main([*command, "misses.jsonl", "--json"]) == 0
    outcomes = json.loads(capsys.readouterr().out)["sides"]["constrained"]["outcomes"]
    assert outcomes == {"n": {"right": 1, "wrong": 1, "missing": 1, "invented": 1}}
    assert main([*command, "misses.jsonl"]) == 0
    assert "1/1/1" in capsys.readouterr().out
    misses = map(json.loads, (tmp_path / "misses.jsonl").read_text().splitlines())
    assert [(own["id"], own["field"], own["outcome"], own["expected"], own["got"]) for own in misses] == [
        ("b", "n", "wrong", 3, 2),
        ("c", "n", "missing", 3, None),
        ("d", "n", "invented", None, 4),
    ]
    (tmp_path / "mine.jsonl").write_text("{}\n")
    assert (main([*command, "mine.jsonl"]), (tmp_path / "mine.jsonl").read_text()) == (2, "{}\n")
