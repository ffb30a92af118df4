"""What `structgen review` reads, marks and refuses. `test_review_page` tests the page in a browser."""

import csv
import datetime
import decimal
import json
import re
import shlex
import shutil

import pyarrow
import pyarrow.parquet
import pydantic
import pytest
from pages import ROOT
from reviews import data_of, page_for, quote, record, review, write_lines, write_output, write_table
from scripted import scripted_model

import structgen
from structgen.cli.main import main

SUFFIXES = [".jsonl", ".csv", ".parquet", ".xlsx"]
NOTE = "Credit from Acme  Ltd\nof 04/03/2024: (180.00) for a lamp."
TOTAL = quote(NOTE, "(180.00)", type="decimal", ambiguous=False)
DATE = quote(NOTE, "04/03/2024", type="date", ambiguous=True)


def fields_of(page, index=0):
    """Each field's name, value and marks."""
    fields = data_of(page)["records"][index]["fields"]
    return [(field["name"], field["value"], *field.get("marks", [])) for field in fields]


def texts_of(page):
    return [(entry["id"], entry["text"]) for entry in data_of(page)["records"]]


@pytest.fixture
def refusal(capsys):
    def message(*arguments):
        assert review(*arguments) == 2
        return capsys.readouterr().err

    return message


@pytest.mark.filterwarnings("ignore:values that Excel")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_format_gives_the_same_fields_and_marks(tmp_path, suffix, capsys):
    value = {
        "from": "ACME ltd of",
        "city": "Paris",
        "date": "2024-03-04",
        "total": "-180.00",
        "items": [{"name": "lamp"}, {"name": "sofa"}],
        "paid": False,
        "count": 2**60,
        "memo": None,
    }
    found = {
        "forced": ["/items/1", "/tax/a~1b"],
        "confidence": {"/city": 0.5, "/paid": 0.49},
        "quotes": {"/date": DATE, "/total": TOTAL, "/items/0/name": quote(NOTE, "lamp")},
        "conflicts": {"/total": ["-180.00", "12.00"]},
    }
    records = [record(1, value, **found), record(2, error="-1 is too low", rejected={"n": -1})]
    page = page_for(tmp_path, [NOTE, "Other."], records, suffix=suffix)
    assert fields_of(page) == [
        ("from", "ACME ltd of"),
        ("city", "Paris", "unsourced"),
        ("date", "2024-03-04", "ambiguous"),
        ("total", "-180.00", "conflict"),
        ("items", "2 items"),
        ("#1", ""),
        ("name", "lamp"),
        ("#2", "", "forced"),
        ("name", "sofa", "forced", "unsourced"),
        ("paid", "false", "unsure"),
        ("count", "1152921504606846976"),
        ("memo", "null"),
        ("tax / a/b", "left out", "forced"),
    ]
    first, failed = data_of(page)["records"]
    assert first["fields"][3]["spelling"] == "(180.00)"
    assert first["fields"][3]["others"] == ["12.00"]
    assert (failed["error"], failed["marks"]) == ("-1 is too low", ["error"])
    assert json.loads(failed["rejected"]) == {"n": -1}
    assert capsys.readouterr().err == f"{page}: 2 records, 2 with a mark or an error\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "keys",
    [["id", "error"], ["forced", "quotes", "confidence"], ["value"], ["=a", "a/b"], ["a", "a.start"], ["ID"]],
)
def test_keys_come_back_from_the_columns_that_they_were_given(tmp_path, suffix, keys):
    pointer = "/" + keys[-1].replace("/", "~1")
    found = record(1, dict.fromkeys(keys, "=x"), forced=[pointer], confidence={pointer: 0.1})
    page = page_for(tmp_path, ["y =x"], [found], suffix=suffix)
    assert fields_of(page) == [*[(key, "=x") for key in keys[:-1]], (keys[-1], "=x", "forced", "unsure")]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_value_need_not_be_an_object(tmp_path, suffix):
    found = record(1, "-180.00", forced=[""], confidence={"": 0.2}, quotes={"": TOTAL})
    page = page_for(tmp_path, [NOTE], [found], suffix=suffix)
    assert fields_of(page) == [("value", "-180.00", "forced", "unsure")]
    page = page_for(tmp_path, [NOTE], [record(1, ["lamp", "sofa"])], suffix=suffix)
    assert fields_of(page) == [("#1", "lamp"), ("#2", "sofa", "unsourced")]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_digits_in_a_column_of_text_are_text(tmp_path, suffix):
    records = [record(1, {"code": "12345", "n": 7}), record(2, {"code": "01234", "n": 8})]
    page = page_for(tmp_path, ["No code.", "01234"], records, suffix=suffix)
    assert fields_of(page) == [("code", "12345", "unsourced"), ("n", "7")]


def test_side_columns_are_not_fields_and_typed_cells_are_spelled_plainly(tmp_path):
    quotes = {"/total": TOTAL, "/date": DATE}
    cells = {
        "id": 1,
        "total": decimal.Decimal("-180.00"),
        **{f"total.{side}": TOTAL[side] for side in ("text", "start", "end", "page", "ambiguous")},
        "date": datetime.date(2024, 3, 4),
        "date.start": DATE["start"],
        "at": datetime.datetime(2024, 3, 4, 9, 30),
        "error": None,
        "finish_reason": "stop",
        "quotes": json.dumps(quotes),
    }
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([cells]), tmp_path / "out.parquet")
    assert review(tmp_path / "out.parquet", write_lines(tmp_path / "in.jsonl", [NOTE])) == 0
    assert fields_of(tmp_path / "out.html") == [
        ("total", "-180.00"),
        ("date", "2024-03-04", "ambiguous"),
        ("at", "2024-03-04T09:30:00"),
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_kept_columns_and_settings_are_not_fields(tmp_path, suffix):
    kept = {"id": "x", "confidence": "high", "quotes": 7, "structgen.forced": "no", "overflow": {"/a": 2}}
    found = record(1, {"a": 1}, kept=kept, settings={"model": "m"})
    assert fields_of(page_for(tmp_path, ["x"], [found], suffix=suffix)) == [("a", "1")]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_nested_long_and_overflowing_values_come_back_whole(tmp_path, suffix):
    line = {"type": "object", "properties": {"n": {"type": "integer"}, "free": {}}}
    properties = {
        "lines": {"type": "array", "items": line},
        "days": {"type": "object", "additionalProperties": {"type": "string", "format": "date"}},
        "note": {"type": "string"},
    }
    note = "=\x01_x0041_" + "long " * 8000 + "end"
    value = {
        "lines": [{"n": 10**30, "free": [True], "more": 5}],
        "days": {"a/b": "2024-03-04"},
        "note": note,
        "extra": 1.5,
    }
    out = write_table(tmp_path / f"out{suffix}", {"properties": properties}, [record(1, value)])
    assert review(out, write_lines(tmp_path / "in.jsonl", ["x"])) == 0
    assert [field[:2] for field in fields_of(tmp_path / "out.html")] == [
        *[("lines", "1 item"), ("#1", ""), ("n", str(10**30)), ("free", "1 item"), ("#1", "true")],
        *[("more", "5"), ("days", ""), ("a/b", "2024-03-04"), ("note", note), ("extra", "1.5")],
    ]


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_dates_and_times_are_shown_as_the_record_spells_them(tmp_path, suffix):
    types = {"day": datetime.date, "at": datetime.datetime, "clock": datetime.time, "sum": decimal.Decimal}
    output = pydantic.create_model("Visit", **{name: (kind, ...) for name, kind in types.items()})
    value = {"day": "2024-03-04", "at": "2024-03-04T00:00:00", "clock": "09:30:00", "sum": "-12.50"}
    out = write_table(tmp_path / f"out{suffix}", output, [record(1, value)])
    assert review(out, write_lines(tmp_path / "in.jsonl", ["x"])) == 0
    assert [field[:2] for field in fields_of(tmp_path / "out.html")] == list(value.items())


def test_unsure_sets_the_threshold(tmp_path, capsys):
    records = [record(1, {"a": 1, "b": 2}, confidence={"/a": 0.79, "/b": 0.8})]
    page = page_for(tmp_path, ["x"], records, "--unsure", 0.8)
    assert fields_of(page) == [("a", "1", "unsure"), ("b", "2")]
    for bad in ("80", "nan", "0,8"):
        with pytest.raises(SystemExit):
            review("out.jsonl", "in.jsonl", "--unsure", bad)
        assert f"'{bad}' is not a number from 0 to 1" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_the_outputs_of_format_1_are_read(tmp_path, suffix):
    out, page = ROOT / f"tests/extraction/format_1/orders{suffix}", tmp_path / "page.html"
    assert review(out, write_lines(tmp_path / "in.jsonl", ["It is PAID.", "Long."]), "--out", page) == 0
    assert ("state", "paid") in fields_of(page)
    assert ("due", "09:30:00", "unsourced") in fields_of(page)
    assert data_of(page)["records"][1]["error"] == "too long"
    assert data_of(page)["unsureBelow"] is None


def test_an_old_record_that_the_budget_ended_is_forced_throughout(tmp_path):
    old = {"id": 1, "value": {"a": 1, "b": 2}, "error": None, "finish_reason": "budget"}
    assert fields_of(page_for(tmp_path, ["x"], [old])) == [("a", "1", "forced"), ("b", "2", "forced")]


@pytest.mark.parametrize("tail", [b"", b'{"id": "c", "value": "caf\xc3', b'{"i\0\0\0'])
def test_an_unfinished_run_shows_the_records_so_far(tmp_path, tail):
    released = ROOT / "tests/released/f6053dd"
    (tmp_path / "out.jsonl").write_bytes((released / "out.jsonl").read_bytes() + tail)
    assert review(tmp_path / "out.jsonl", released / "in.csv") == 0
    page = tmp_path / "out.html"
    assert texts_of(page) == [("a", "The lamp is broken."), ("b", "The café's chair cost £20.")]
    assert data_of(page)["hasOtherRows"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_sorted_and_filtered_records_find_their_rows(tmp_path, suffix):
    ids = ["-a", "twice", "dropped", 7, "twice", "\ud800"]
    rows = [{"id": row_id, "text": f"row {number}"} for number, row_id in enumerate(ids, 1)]
    records = [record(row_id, "row") for row_id in ("\ud800", "twice", "twice", 7, "-a")]
    page = page_for(tmp_path, rows, records, suffix=suffix)
    assert [text for _, text in texts_of(page)] == ["row 6", "row 2", "row 5", "row 4", "row 1"]


def test_a_table_that_a_spreadsheet_saved_again_is_read(tmp_path):
    found = record(1, {"who": "Zoë", "paid": True}, forced=["/who"], confidence={"/paid": 2.5e-05})
    out = write_output(tmp_path / "out.csv", [found])
    rows = list(csv.reader(out.read_text("utf-8").replace("true", "TRUE").splitlines()))
    rows[1][rows[0].index("confidence.paid")] = "2,5E-05"
    with out.open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows([*rows, [""] * len(rows[0])])
    assert review(out, write_lines(tmp_path / "in.jsonl", ["Zoë paid."])) == 0
    assert fields_of(tmp_path / "out.html") == [("who", "Zoë", "forced"), ("paid", "true", "unsure")]


def test_another_input_is_refused_with_the_place_where_it_differs(tmp_path, refusal):
    out = write_lines(tmp_path / "out.jsonl", [record(1, "x"), record(2, {"n": 1}, quotes={"/n": TOTAL})])
    source = write_lines(tmp_path / "in.jsonl", ["x", " " + NOTE])
    assert refusal(out, source) == (
        f"structgen: {source} is not the input that {out} was made from: in row 2 (id 2), characters 37 to "
        "45 are ' (180.00', and /n quotes '(180.00)'.\nGive the --input and the --text-field of that run.\n"
    )
    assert "it has no row for record 2, whose id is 2." in refusal(out, write_lines(source, ["x"]))
    assert not (tmp_path / "out.html").exists()


def test_the_text_field_is_that_of_the_run(tmp_path, refusal):
    page = page_for(tmp_path, [{"body": " Hello "}], [record(1, "x")], "--text-field", "body")
    assert texts_of(page) == [("1", " Hello ")]
    assert "in row 1, the row has no field 'text'" in refusal(tmp_path / "out.jsonl", tmp_path / "in.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.jsonl", '{"id": 1, "text": "x"}\n', 'line 1 is not a record with "id", "value" and "error"'),
        ("out.jsonl", json.dumps(record(1)) + "\n{\n", "line 2 is not JSON"),
        ("out.jsonl", json.dumps(record(1, forced="/a")), "in line 1, \"forced\" can't be '/a'"),
        ("out.jsonl", json.dumps(record(1, quotes={"": {"text": "x"}})), 'in line 1, "quotes" can\'t be'),
        ("out.jsonl", "", "has no records yet"),
        ("out.csv", "id,text\n1,x\n", 'it has no header with one column "finish_reason"'),
        ("out.csv", "id,error,finish_reason\n1,,stop\n", 'it has no values between a column "id" and'),
        ("out.csv", "id,a,error,finish_reason\n1,a,b,,stop\n", "line 2 has 5 cells"),
        ("out.csv", "id,a,error,finish_reason,quotes\n1,a,,stop,7\n", 'in record 1, "quotes" can\'t be 7'),
        ("out.parquet", "x", "as Parquet"),
        ("out.xlsx", "x", "as XLSX"),
        ("out.txt", "x", "must end in .jsonl, .csv"),
    ],
)
def test_a_file_that_is_no_output_is_refused(tmp_path, refusal, name, content, message):
    (tmp_path / name).write_text(content)
    assert message in refusal(tmp_path / name, write_lines(tmp_path / "in.jsonl", ["x"]))


def test_a_missing_output_is_refused(tmp_path, refusal):
    assert "out.csv: No such file" in refusal(tmp_path / "out.csv", "in.jsonl")
    (tmp_path / "out.csv.partial").touch()
    assert "its run has not finished" in refusal(tmp_path / "out.csv", "in.jsonl")


def test_only_a_review_page_is_overwritten(tmp_path, refusal):
    page_for(tmp_path, ["first"], [record(1, "x")])
    page = page_for(tmp_path, ["second"], [record(1, "x")])
    assert texts_of(page) == [("1", "second")]
    out, source, theirs = tmp_path / "out.jsonl", tmp_path / "in.jsonl", tmp_path / "theirs.html"
    theirs.write_text("<!doctype html>\n<p>Mine</p>")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for other in (theirs, tmp_path):
        assert "exists, and is not a review page" in refusal(out, source, "--out", other)
    for own in (out, source, f"{out}.structgen"):
        assert "is a file of the run" in refusal(out, source, "--out", own)
    assert "is a file of the run" in refusal(out, page)
    assert "can't write" in refusal(out, source, "--out", tmp_path / "missing/page.html")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_files_of_the_run_are_no_rows_of_the_folder_that_holds_them(tmp_path, capsys):
    (tmp_path / "z.txt").write_text("A lamp.")
    out = write_lines(tmp_path / "out.jsonl", [record("z.txt", "lamp")])
    for _ in range(2):
        assert review(out, tmp_path) == 0
        assert "is in the input folder" in capsys.readouterr().err
        assert texts_of(tmp_path / "out.html") == [("z.txt", "A lamp.")]
        assert not data_of(tmp_path / "out.html")["hasOtherRows"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_row_without_its_key_is_shown_with_its_error(tmp_path, suffix):
    source = write_lines(
        tmp_path / "in.jsonl", [{"sku": 2, "text": "A lamp."}, {"sku": "", "text": "Other."}]
    )
    out = tmp_path / f"out{suffix}"
    structgen.extract_to_file(scripted_model('"lamp"'), source, str, out, id_field="sku")
    assert review(out, source, "--id-field", "sku") == 0
    assert [text for _, text in texts_of(tmp_path / "out.html")] == ["A lamp.", ""]


def test_a_document_is_shown_as_its_run_read_it(tmp_path):
    (tmp_path / "in").mkdir()
    markup = "<html><body><p>A <b>lamp</b>.</p></body></html>"
    (tmp_path / "in/a.html").write_text(markup)
    out = write_lines(tmp_path / "out.jsonl", [record("a.html", "lamp")])
    for version, text in [(3, markup), (4, "A lamp.")]:
        write_lines(tmp_path / "out.jsonl.structgen", [{"structgen": "extract", "version": version}])
        assert review(out, tmp_path / "in") == 0
        assert texts_of(tmp_path / "out.html")[0][1].strip() == text


def test_the_command_in_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples/data", "examples/data")
    write_lines(tmp_path / "tickets.jsonl", [record("A1", {"product": "kettle"})])
    command = re.search(r"structgen (review tickets[^`\n]*)", (ROOT / "docs/review.md").read_text("utf-8"))[1]
    assert main(shlex.split(command)) == 0
    assert fields_of(tmp_path / "tickets.html") == [("product", "kettle")]
