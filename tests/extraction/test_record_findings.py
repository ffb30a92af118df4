"""Records, tables and reports say which values were forced, how sure the model was, and what was rejected."""

import csv
import json

import pydantic
import pytest
from scripted import record_of, scripted_model

import structgen
from structgen.extraction.scores import confidence_auc

OUTPUT = record_of(a={"type": "string"}, b={"type": "array", "items": {"type": "integer"}})
ANSWERS = {'{"a": "tea", "b": [1, 4120]}': 0.75, '{"a": "tea", "b": [2, 4120]}': 0.25}


def test_a_record_and_the_summary_name_what_the_budget_cut(tmp_path):
    model = scripted_model(ANSWERS)
    summary = structgen.extract_to_file(model, ["x", ""], OUTPUT, tmp_path / "a.jsonl", max_tokens=26)
    assert (summary.rows, summary.errors, summary.closed_by_budget, summary.forced) == (2, 1, 1, 1)
    record = json.loads((tmp_path / "a.jsonl").read_text().splitlines()[0])
    assert record["value"] == {"a": "tea", "b": [1, 4]} and "/b/1" in record["forced"]
    assert "/a" not in record["forced"] and record["confidence"] is None


def test_on_budget_error_makes_an_error_record_that_keeps_the_value():
    [record] = structgen.extract(scripted_model(ANSWERS), ["x"], OUTPUT, max_tokens=26, on_budget="error")
    assert (record.value, record.rejected) == (None, {"a": "tea", "b": [1, 4]}) and "/b/1" in record.error


def test_confidence_becomes_a_column_for_each_key(tmp_path):
    structgen.extract_to_file(scripted_model(ANSWERS), ["x"], OUTPUT, tmp_path / "a.csv", confidence=True)
    [row] = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [float(row[f"confidence.{key}"]) for key in "ab"] == pytest.approx([1, 0.75], abs=1e-3)
    with pytest.raises(structgen.UsageError, match="options"):
        structgen.extract_to_file(scripted_model(ANSWERS), ["x"], OUTPUT, tmp_path / "a.csv")


class Order(pydantic.BaseModel):
    count: int

    @pydantic.field_validator("count")
    @classmethod
    def in_stock(cls, count, info):
        if count > info.context["stock"]:
            raise ValueError("we have fewer")
        return count


@pytest.mark.parametrize(("retries", "value", "rejected"), [(0, None, {"count": 9}), (1, 2, None)])
def test_a_row_is_retried_or_keeps_its_rejected_value(retries, value, rejected):
    model = scripted_model(lambda prompt: {'{"count": 2}' if "fewer" in prompt else '{"count": 9}': 1})
    [record] = structgen.extract(model, ["x"], Order, retries=retries, context={"stock": 5})
    assert (record.value and record.value.count, record.rejected) == (value, rejected)


def test_the_area_under_the_curve_counts_pairs():
    outputs = [
        ({"a": 1, "b": [2, 3]}, {"/a": 0.9, "/b/0": 0.9, "/b/1": 0.4}),
        ({"a": 5, "b": []}, {"/a": 0.4, "/b": 0.1}),
    ]
    expected = [{"a": 1, "b": [2, 3]}, {"a": 6, "b": [7]}]
    # The right fields have 0.9 and 0.4, and the wrong ones 0.4 and 0.1. One pair of the four is a tie.
    assert confidence_auc(outputs, expected, []) == 3.5 / 4
    assert confidence_auc(outputs[:1], expected[:1], []) is None
