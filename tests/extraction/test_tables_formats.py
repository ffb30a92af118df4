"""What CSV, Parquet and XLSX hold in their cells, and what they do with a value that does not fit."""

import csv
import json
import tracemalloc
import zipfile
from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Annotated, Any

import duckdb
import openpyxl
import pandas
import polars
import pyarrow.parquet
import pydantic
import pytest
from reviews import record, write_table
from scripted import scripted_model

import structgen
from structgen.extraction.review.records import read_records
from structgen.extraction.table_output import to_xlsx

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
Money = Annotated[Decimal, pydantic.Field(max_digits=8, decimal_places=2)]


class Line(pydantic.BaseModel):
    name: str
    price: Money


class Invoice(pydantic.BaseModel):
    total: Money | None
    rate: float | None
    day: date | None
    sent: pydantic.AwareDatetime | None
    opens: time | None
    lines: list[Line]
    counts: dict[str, int]
    notes: Any


FULL = {
    "total": "-12.5",
    "rate": 2,
    "day": "2024-03-04",
    "sent": "2024-03-04T10:00:00.5+02:00",
    "opens": "09:30:00",
    "lines": [{"name": "lamp", "price": "1E+2"}],
    "counts": {"a": 1},
    "notes": "x",
}
EMPTY = dict.fromkeys(FULL) | {"lines": [], "counts": {}}


def csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def parquet_rows(path):
    return pyarrow.parquet.read_table(path).to_pylist()


def xlsx_cell(folder, output, value):
    return openpyxl.load_workbook(write_table(folder / "a.xlsx", output, [record(1, value)])).active["B2"]


def test_parquet_has_real_types(tmp_path):
    found = record(
        7,
        FULL,
        forced=["/day"],
        confidence={"/lines/0/name": 0.9, "/lines/0/price": 0.4},
        settings={"model": "m"},
        kept={"region": "=N", "sizes": [1, "é"]},
    )
    out = write_table(tmp_path / "a.parquet", Invoice, [found], ["region", "sizes", "absent"], True)
    assert parquet_rows(out) == [
        {
            "id": "7",
            "total": Decimal("-12.50"),
            "rate": 2.0,
            "day": date(2024, 3, 4),
            "sent": datetime(2024, 3, 4, 8, 0, 0, 500_000, timezone.utc),
            "opens": time(9, 30),
            "lines": [{"name": "lamp", "price": Decimal(100)}],
            "counts": [("a", 1)],
            "notes": '"x"',
            "error": None,
            "finish_reason": "stop",
            "forced": ["/day"],
            "rejected": None,
            **{f"confidence.{key}": 0.4 if key == "lines" else None for key in FULL},
            "conflicts": "{}",
            "settings": '{"model": "m"}',
            "overflow": None,
            "region": "=N",
            "sizes": '[1, "é"]',
            "absent": None,
        }
    ]


def test_pandas_polars_and_duckdb_read_several_runs_together(tmp_path):
    runs = [[record(1, error="no text")], [record("b", EMPTY)], [], [record(3, FULL), record(4, FULL)]]
    paths = [write_table(tmp_path / f"{n}.parquet", Invoice, run, ["ID"], True) for n, run in enumerate(runs)]
    first, *others = map(pyarrow.parquet.read_schema, paths)
    assert all(first.equals(other, check_metadata=True) for other in others)
    assert list(pandas.read_parquet(tmp_path)["total"]) == [None, None, Decimal("-12.50"), Decimal("-12.50")]
    frame = polars.read_parquet(paths)
    assert (frame["id"].to_list(), frame["total"].sum()) == (["1", "b", "3", "4"], Decimal(-25))
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=offline) as database:
        table = database.read_parquet(str(tmp_path / "*.parquet"))
        assert table.columns == first.names
        sums = table.aggregate("count(*), sum(total), max(day), sum(lines[1].price), sum(counts['a'])")
        assert sums.fetchall() == [(4, Decimal(-25), date(2024, 3, 4), Decimal(200), 2)]


@pytest.mark.parametrize(
    ("output", "value", "cell"),
    [
        (int, 2**63, None),
        (int, True, None),
        (int, "many", None),
        (float, 2**53 + 1, None),
        (float, 10**400, None),
        (str, 7, None),
        (Money, "0.125", None),
        (Money, "1000000", None),
        (Decimal, "1E+999999999", None),
        (Decimal, "NaN", None),
        (date, "4 March", None),
        (pydantic.AwareDatetime, "2024-03-04T10:00:00", None),
        (pydantic.AwareDatetime, "0001-01-01T00:00:00+02:00", None),
        ({"type": "string", "format": "date-time"}, "2024-03-04T10:00:00.1234567Z", None),
        (datetime, "2024-03-04T10:00:00+02:00", datetime(2024, 3, 4, 10)),
        (time, "10:00:00Z", time(10)),
        (list[str], "ab", None),
        (dict[str, int], [1], None),
    ],
)
def test_parquet_keeps_a_value_that_does_not_fit_in_the_overflow(tmp_path, output, value, cell):
    with pytest.warns(UserWarning, match="don't fit theirs: 1. The first is the value, for the id 'a'"):
        [row] = parquet_rows(write_table(tmp_path / "a.parquet", output, [record("a", value)]))
    assert (row["value"], json.loads(row["overflow"])) == (cell, {"": value})


@pytest.mark.parametrize(
    ("output", "value", "cell"),
    [
        (int, -(2**63), -(2**63)),
        (int, 3.0, 3),
        (Money, "999999.990", Decimal("999999.99")),
        (Decimal, "9" * 28 + "." + "9" * 10, Decimal("9" * 28 + "." + "9" * 10)),
        (str, "\ud800", "\\ud800"),
        (
            {"format": "date-time"},
            "2024-03-04t10:00:00.000000000z",
            datetime(2024, 3, 4, 10, tzinfo=timezone.utc),
        ),
    ],
)
def test_parquet_holds_a_value_at_the_edge(tmp_path, output, value, cell):
    [row] = parquet_rows(write_table(tmp_path / "a.parquet", output, [record(1, value)]))
    assert (row["value"], row["overflow"]) == (cell, None)


def test_undeclared_keys_are_kept(tmp_path):
    schema = {"properties": {"lines": {"items": {"properties": {"n": {"type": "integer"}}}}}}
    records = [record(1, {"lines": [{"n": 1, "a/b": 2}, {"n": 10**20}], "more": None}), record(2, 5)]
    with pytest.warns(UserWarning, match="theirs: 4. The first is /more, for the id 1"):
        first, second = parquet_rows(write_table(tmp_path / "a.parquet", schema, records))
    assert first["lines"] == [{"n": 1}, {"n": None}]
    assert json.loads(first["overflow"]) == {"/more": None, "/lines/0/a~1b": 2, "/lines/1/n": 10**20}
    assert second["overflow"] == '{"": 5}'
    with pytest.warns(UserWarning, match="theirs: 2"):
        first, _ = csv_rows(write_table(tmp_path / "a.csv", schema, records))
    assert (json.loads(first["lines"]), first["overflow"]) == (
        records[0]["value"]["lines"],
        '{"/more": null}',
    )


@pytest.mark.parametrize("value", ["-12.50", "-1E+3", "-0.5", -1, -2.5e-07, "a=b", "12"])
def test_csv_leaves_numbers_and_plain_text_alone(tmp_path, value):
    assert csv_rows(write_table(tmp_path / "a.csv", Any, [record(1, value)]))[0]["value"] == str(value)


@pytest.mark.parametrize(
    "text",
    ["=1", "@SUM(A1)", " =é\n1", "\tx", "-", "-1+2", "-1\n", "-007", "\uff1d1", "+44 20 7946 0958", "+44"],
)
def test_csv_keeps_formulas_as_text(tmp_path, text):
    schema = {"properties": {"+a": {"type": "string", "format": "decimal"}}}
    found = record(text, {"+a": text}, error=text, kept={"=k": text})
    [row] = csv_rows(write_table(tmp_path / "a.csv", schema, [found], ["=k"]))
    assert [row[name] for name in ("id", "'+a", "error", "'=k")] == ["'" + text] * 4


@pytest.mark.parametrize(
    ("output", "value", "cell", "data_type"),
    [
        (int, 10**15 - 1, 10**15 - 1, "n"),
        (float, 0.1 + 0.2, 0.1 + 0.2, "n"),
        (Decimal, "-12.50", -12.5, "n"),
        (bool, False, False, "b"),
        (date, "1900-03-01", datetime(1900, 3, 1), "d"),
        (datetime, "2024-03-04T10:00:00.250000", datetime(2024, 3, 4, 10, 0, 0, 250_000), "d"),
        (time, "09:30:00", time(9, 30), "d"),
        (pydantic.AwareDatetime, "2024-03-04T10:00:00+02:00", "2024-03-04T10:00:00+02:00", "s"),
        *[
            (str, text, text, "s")
            for text in ("=1+1", "#N/A", "+44 20 7946 0958", "007", " a\n", "x" * 32_767)
        ],
        (str, "a\x00\r_x0041_", "a_x0000__x000D__x005F_x0041_", "s"),
        (list[int], [1], "[1]", "s"),
    ],
    ids=lambda each: f"{each!r:.20}",
)
def test_xlsx_has_typed_cells_and_no_formulas(tmp_path, output, value, cell, data_type):
    found = xlsx_cell(tmp_path, output, value)
    assert (found.value, found.data_type) == (cell, data_type)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("output", "value", "text"),
    [
        (int, 10**15, "1000000000000000"),
        (int, "=many", "=many"),
        (float, float("inf"), "Infinity"),
        (Decimal, "0.1234567890123456", "0.1234567890123456"),
        (date, "1899-12-31", "1899-12-31"),
        (datetime, "2024-03-04T10:00:00Z", "2024-03-04T10:00:00Z"),
        (time, "10:00:00.000001", "10:00:00.000001"),
    ],
)
def test_xlsx_writes_as_text_what_excel_would_change(tmp_path, output, value, text):
    with pytest.warns(UserWarning, match="Excel can't hold .*: 1. The first is value, for the id 1"):
        found = xlsx_cell(tmp_path, output, value)
    assert (found.value, found.data_type) == (text, "s")


@pytest.mark.parametrize(
    "text", ["=" * 32_768, "😀" * 20_000, "\x01" * 5000], ids=["long", "wide", "escaped"]
)
def test_xlsx_continues_a_long_text_in_another_sheet(tmp_path, text):
    with pytest.warns(UserWarning, match="too long for a cell of Excel: 1"):
        found = xlsx_cell(tmp_path, str, text)
    assert found.value.endswith(' [continued in the sheet "long texts", row 1]')
    assert read_records(tmp_path / "a.xlsx")[0]["value"] == text


def test_xlsx_continues_its_rows_in_other_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(to_xlsx, "MAX_ROWS", 3)
    with pytest.warns(UserWarning, match="limit for one sheet: 3"):
        out = write_table(tmp_path / "a.xlsx", int, [record(n, n) for n in range(5)])
    frames = pandas.read_excel(out, sheet_name=None, engine="openpyxl")
    sheets = {name: list(frame["value"]) for name, frame in frames.items()}
    assert sheets == {"records": [0, 1], "records 2": [2, 3], "records 3": [4]}
    assert [found["value"] for found in read_records(out)] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("suffix", "count"), [(".csv", 500), (".parquet", 8200), (".xlsx", 500)])
def test_memory_does_not_grow_with_the_rows(tmp_path, suffix, count):
    def peak(rows):
        empty = record(0)
        records = (empty | {"id": n, "value": f"{n:500}"} for n in range(rows))
        tracemalloc.start()
        try:
            write_table(tmp_path / f"a{suffix}", str, records)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # The first table imports modules.
    assert peak(3 * count) < 1.3 * peak(count)


def test_a_run_warns_of_a_secret_and_does_not_write_it(tmp_path):
    output = pydantic.create_model("Login", pin=(pydantic.Secret[int], ...), fee=(Decimal, ...))
    model = scripted_model('{"pin": 4711, "fee": "-12.50"}')
    with pytest.warns(UserWarning, match="Login.pin is a secret"):
        structgen.extract_to_file(model, ["x"], output, tmp_path / "a.parquet")
    [row] = parquet_rows(tmp_path / "a.parquet")
    assert (row["pin"], row["fee"]) == ("**********", Decimal("-12.50"))
