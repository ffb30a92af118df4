"""A table of pandas, Polars or pyarrow gives rows of Python's own values."""

import pandas
import polars
import pyarrow
import pytest
from scripted import scripted_model

import structgen
from structgen.extraction.frames import rows_in_memory

LARGE_ID = 2**60 + 1
COLUMNS = {"id": [LARGE_ID, 2], "Text": ["a", None], "price": [2.5, float("nan")], "unused": [0, 0]}
TABLES = [pandas.DataFrame, polars.DataFrame, polars.LazyFrame, pyarrow.table]


@pytest.mark.parametrize("make", TABLES)
def test_a_table_gives_its_rows(make):
    assert list(rows_in_memory(make(COLUMNS), ["text", "price"])) == [
        {"id": LARGE_ID, "Text": "a", "price": 2.5},
        {"id": 2, "Text": None, "price": None},
    ]
    good, empty = structgen.extract(scripted_model("7"), make(COLUMNS), int)
    assert (good.id, good.value, empty.id, empty.error) == (LARGE_ID, 7, 2, "the field 'text' is empty")


@pytest.mark.parametrize("make", TABLES)
def test_a_missing_column_is_refused_at_once(make):
    with pytest.raises(structgen.UsageError, match=r"no column 'region', only \['id', 'Text'"):
        rows_in_memory(make(COLUMNS), ["text", "region"])


@pytest.mark.parametrize(
    "make", [pandas.Series, polars.Series, pyarrow.array, lambda texts: pyarrow.chunked_array([texts])]
)
def test_one_column_is_the_texts(make):
    model = scripted_model("7")
    records = structgen.extract(model, make(["lamp", "desk"]), int, instruction="<{text}>")
    assert [(record.id, record.value) for record in records] == [(1, 7), (2, 7)]
    assert any("<desk>" in prompt for prompt in model.script.prompts)


def test_a_named_index_is_a_column():
    frame = pandas.DataFrame({"sku": ["x", "y"], "id": [5, 6], "text": ["a", "b"]})
    expected = [{"sku": "x", "id": 5, "text": "a"}, {"sku": "y", "id": 6, "text": "b"}]
    indexed = frame.set_index(["sku", "id"])
    for table in (indexed, indexed["text"], frame.set_index("sku", drop=False)):
        assert list(rows_in_memory(table, ["text", "sku"])) == expected


def test_every_kind_of_missing_value_is_none():
    frame = pandas.DataFrame(
        {
            "id": pandas.array([1, None], "Int64"),
            "text": pandas.Categorical(["a", None]),
            "due": pandas.to_datetime(["2031-05-01", None]),
        }
    )
    first, second = rows_in_memory(frame, ["text", "due"])
    assert type(first["id"]) is int and second == {"id": None, "text": None, "due": None}


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(structgen.UsageError, match="two columns 'text'"):
        rows_in_memory(pandas.DataFrame([["a", "b"]], columns=["text", "text"]), ["text"])


def test_a_long_table_keeps_its_order():
    texts = [str(number) for number in range(2500)]
    for make in TABLES:
        assert [row["text"] for row in rows_in_memory(make({"text": texts}), ["text"])] == texts
