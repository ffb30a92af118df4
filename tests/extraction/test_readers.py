"""However people save an input file, it gives the same rows as a clean one."""

import csv
import io
import json
import subprocess
import sys
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

import structgen
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import Template

ROWS = [
    {"id": "007", "text": 'Café "Zoë"; open, daily\nfrom €5'},
    {"id": "b", "text": "=1+1"},
    {"id": "c", "text": "long " * 100_000 + "end"},
]


def tasks(path, instruction="", field="text"):
    template = Template(instruction, field)
    with open_rows(path, template.fields) as read:
        first = [task[:3] for task in template.tasks(read())]
        assert first == [task[:3] for task in template.tasks(read())]
    return first


def table(delimiter=",", header=("id", "text")):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([header, *map(dict.values, ROWS)])
    return text.getvalue()


LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FORMS = {
    "a.jsonl": LINES,
    "blank lines.jsonl": "\n" + LINES.replace("}\n", "}\n \n").rstrip(),
    "lines.json": LINES,
    "array.json": json.dumps(ROWS, ensure_ascii=False),
    "indented.json": json.dumps(ROWS, indent=2),
    "array.jsonl": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"count": 3, "rows": ROWS}),
    "columns.json": json.dumps({key: {f"{n}": row[key] for n, row in enumerate(ROWS)} for key in ROWS[0]}),
    "in a row.json": "".join(json.dumps(row, indent=1) for row in ROWS),
    "upper.jsonl": LINES.replace('"text"', '"Text"').replace('"id"', '"ID"'),
    "a.csv": table(),
    "semicolons.csv": "sep=;\n" + table(";"),
    "a.tsv": table("\t"),
    "tabs.txt": table("\t"),
    "title.CSV": "Texts\nExported on 1 May, 2031,\n\n" + table(header=(" ID", "TEXT ")),
    "blank rows.csv": table().replace("\nb,", "\n,\n\nid,text\nb,") + ",\n",
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("cp1252", "\r")],
)
def test_every_form_gives_the_same_rows(tmp_path, name, encoding, newline):
    (tmp_path / name).write_bytes(FORMS[name].replace("\n", newline).encode(encoding))
    assert tasks(tmp_path / name) == [(row["id"], row["text"], None) for row in ROWS]


def test_parquet_a_folder_and_a_pipe(tmp_path):
    expected = [(row["id"], row["text"], None) for row in ROWS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "a.parquet")
    assert tasks(tmp_path / "a.parquet") == expected
    (tmp_path / "texts" / "inner").mkdir(parents=True)
    for name, data in [
        ("b.txt", "é\r\nx".encode("utf-16")),
        ("inner/a.md", b"a"),
        (".hidden", b"a"),
        ("c.pdf", b"%PDF-"),
    ]:
        (tmp_path / "texts" / name).write_bytes(data)
    first, second, third = tasks(tmp_path / "texts")
    assert (first, third) == (("b.txt", "é\nx", None), ("inner/a.md", "a", None))
    assert "the PDF is damaged" in second[2]
    code = (
        "from structgen.extraction.readers import *\nwith open_rows('-', ['text']) as r: print(len([*r()]))"
    )
    for data in (LINES.encode(), table(";").encode(), (tmp_path / "a.parquet").read_bytes()):
        assert subprocess.check_output([sys.executable, "-c", code], input=data).strip() == b"3"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", b'{"text": "a"}\n{"text": \n{"text": "c"}', "line 2 is not JSON"),
        ("a.jsonl", b'{"text": "a"}\n{"text": " "}\n"c"', "is empty"),
        ("a.jsonl", b'{"text": "a"}\n{"body": "b"}\n"c"', "no field 'text'"),
        ("a.jsonl", b'{"text": "a"}\n[1]\n"c"', "a row is a text"),
        ("a.jsonl", b'"a"\n' + '"Привет"'.encode("cp1251") + b'\n"c"', "not text in UTF-8"),
        ("a.csv", b'text,n\na,1\n"b,2\nc,3\n', "line 3 has a quote"),
        ("a.csv", b"text,n\na,1\nb,b,2\nc,3\n", "line 3 has 3 cells"),
    ],
)
def test_a_bad_row_is_alone(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    first, bad, last = tasks(tmp_path / name)
    assert (first, bad[0], last) == ((1, "a", None), 2, (3, "c", None))
    assert message in bad[2]


@pytest.mark.parametrize(
    ("name", "data", "rows"),
    [
        ("a.csv", ",text,kind\n0,a,x\n1,b,text\n", [(1, "a"), (2, "b")]),
        ("a.csv", "text\na\ncall, text, or mail\n", [(1, "a"), (2, "call, text, or mail")]),
        ("a.tsv", 'id\ttext\n1\t"open\n2\tb\n3\tof 5"\n', [("1", '"open'), ("2", "b"), ("3", 'of 5"')]),
        ("a.csv", 'id,text\n900,a,b\n901,"c\n', [("900", ""), ("901", "")]),
        ("a.json", '{"id": 7, "body": "a", "tags": ["x", "y"]}', [(7, "")]),
    ],
)
def test_data_is_not_taken_for_structure(tmp_path, name, data, rows):
    (tmp_path / name).write_text(data)
    assert [task[:2] for task in tasks(tmp_path / name)] == rows


def test_one_column_and_plain_tsv_keep_their_commas_and_quotes(tmp_path):
    (tmp_path / "a.csv").write_text("text\na, b; c\n")
    (tmp_path / "a.tsv").write_text('id\ttext\n1\t"Hi" she said\n2\t"open\n3\tx\n')
    assert tasks(tmp_path / "a.csv") == [(1, "a, b; c", None)]
    assert [task[1] for task in tasks(tmp_path / "a.tsv")] == ['"Hi" she said', '"open', "x"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"id,body\n1,a\n", "--text-field"),
        ("a.csv", b"text,Text\na,b\n", "two columns"),
        ("a.csv", b" \n", "is empty"),
        ("a.csv", b"PK\x03\x04", "Excel"),
        ("a.json", b'[\n{"text": "a"},\n{"text" "b"}]', "at line 3"),
        ("a.json", b'[{"text": "a"},', "cut short"),
        ("a.parquet", b"PAR1...", "as Parquet"),
    ],
)
def test_a_file_that_can_t_be_read_names_the_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(structgen.UsageError, match=message):
        tasks(tmp_path / name)


def test_a_template_takes_fields_once_and_leaves_other_braces():
    template = Template('{Title}: {text} {"a": 1} {{text}}', "text")
    assert template.task({"title": "{text}", "text": 5}, 1).prompt == '{text}: 5 {"a": 1} {text}'


@pytest.mark.parametrize("form", ["jsonl", "json", "csv"])
def test_memory_does_not_grow_with_the_file(tmp_path, form):
    def peak(count):
        rows = [json.dumps({"text": f"{number} " + "x" * 2000}) for number in range(count)]
        text = {"jsonl": "\n".join(rows), "json": f"[{','.join(rows)}]", "csv": "text\n" + "\n".join(rows)}[
            form
        ]
        (tmp_path / f"a.{form}").write_text(text)
        tracemalloc.start()
        with open_rows(tmp_path / f"a.{form}", ["text"]) as read:
            assert sum(1 for _ in read()) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(15_000) < 1.5 * peak(1500)
