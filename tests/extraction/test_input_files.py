"""One file gives the rows that its author meant, or a message that says what is in the way."""

import csv
import datetime
import gzip
import io
import json
import subprocess
import sys
import tracemalloc
import zipfile

import openpyxl
import pytest
from pages import ROOT

from structgen import UsageError
from structgen.extraction.documents import limits as document_limits
from structgen.extraction.input_options import InputOptions
from structgen.extraction.inputs import limits
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import BadRow
from structgen.files import read_text

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def rows_of(tmp_path):
    def rows_of(name, data, wanted=("text",), **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        with open_rows(tmp_path / name, wanted, options=InputOptions(**options)) as read:
            rows = list(read())
            assert rows == list(read())
        return rows

    return rows_of


@pytest.fixture
def texts_of(rows_of):
    return lambda *file, **options: [row["text"] for row in rows_of(*file, **options)]


def workbook(*sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    change(book)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def in_form(suffix, table):
    """In a workbook, a title with commas is one cell."""
    rows = [[",".join(row)] if ", " in ",".join(row) else row for row in csv.reader(io.StringIO(table))]
    return workbook(rows) if suffix == "xlsx" else table


NO_HEADER = {
    "a kind": "id,type,body\n1,image,photo.png\n2,text,My lamp broke\n3,text,Kettle leaks\n",
    "a kind in the first row": "type,body\ntext,Broken\nimage,a.png\n",
    "double-spaced": "type,body\n\ntext,Broken\n\nimage,a.png\n",
    "below a title": "Tickets\n\nkey,type,body\nA,text,Broken\nB,image,a.png\n",
    "after a gap": "type,body\nimage,a.png\n\ntext,Broken\nimage,b.png\n",
    "a short row": "key,type,body\nA,image,a.png\nB,text\nC,image,b.png\n",
    "no header at all": "1,text,My lamp broke\n2,image,a.png\n",
    "no header and no numbers": "text,My lamp broke\nimage,a.png\ntext,Kettle leaks\n",
    "one column": "body\nMy lamp broke\ntext\nKettle leaks\n",
    "in a quoted cell": 'key,body\nA,"Dear team,\n\ntext\nme"\nB,Thanks\n',
    "a title": "Text\nkey,body\nA,Broken\nB,Leaks\n",
    "a padded title": "Text,,\n,,\nid,body,date\n1,Broken,today\n",
    "a title with commas": "Mail, text, and chat\n\nid,body\n1,Broken\n",
}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("case", NO_HEADER)
def test_data_or_a_title_is_not_taken_for_the_header(rows_of, case, suffix):
    with pytest.raises(UsageError, match=r"(?s)has no (column|header with) 'text'.*--text-field"):
        rows_of(f"a.{suffix}", in_form(suffix, NO_HEADER[case]))


def test_a_sentence_in_a_table_with_another_delimiter_is_no_header(rows_of):
    with pytest.raises(UsageError, match=r"only \['key', 'body'\]\. Line 2 has the word"):
        rows_of("a.csv", "key;body\nA;call, text, or mail\nB;yes, no, maybe\n")


@pytest.mark.parametrize("suffix", ["csv", "txt", "xlsx"])
@pytest.mark.parametrize(
    "table", ["id,text\n1,a\n2,b\n", "text,label\na,x\nb,y\n", "n,text,2031\n1,a,5\n2,b,6\n"]
)
@pytest.mark.parametrize(
    "title",
    [
        "",
        "Text\n",
        "Text,,\n,,\n",
        "Tickets\n\n",
        "Exported,2031-05-01\n",
        "Source,CRM\n\n",
        "Author:,Ann\nTeam:,Sales\n",
        "Tickets\nExported on 1 May, 2031\n",
        "Mail, text, and chat\n\n",
    ],
)
def test_a_header_is_found_below_a_title(texts_of, suffix, title, table):
    assert texts_of(f"a.{suffix}", in_form(suffix, title + table)) == ["a", "b"]


@pytest.mark.parametrize(
    ("table", "texts"),
    [
        ("Customer feedback\ntext\na\nb\n", ["a", "b"]),
        ("Feedback\n\ntext\na\nb\n", ["a", "b"]),
        ("text\nHello, world\nHi, there\n", ["Hello, world", "Hi, there"]),
        ("text,tags\na,x|y|z\nb,u|v|w\n", ["a", "b"]),
        ("text,kind\na,text\nb,image\n", ["a", "b"]),
        ("n, text\n1, a\n2, b\n", ["a", "b"]),
    ],
)
def test_odd_data_does_not_hide_the_header(texts_of, table, texts):
    assert texts_of("a.csv", table) == texts


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", "text,area\na,eu\n"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b", "area": "eu"}\n'),
        ("a.xlsx", workbook([["text", "area"], ["a", "eu"]])),
        ("letter.txt", "Dear team"),
    ],
    ids=["csv", "jsonl", "xlsx", "a document"],
)
def test_a_missing_column_is_named_without_blaming_the_text_s(rows_of, name, data):
    with pytest.raises(UsageError, match=r"has no column 'region'.*only \[.*'text'") as refusal:
        rows_of(name, data, ["text", "region"])
    assert "--text-field" not in str(refusal.value)


@pytest.mark.parametrize("cell", ["Hello,\n\tthe lamp broke", "Item\nLamp\t5", "a\tb\nc\td", 'a\n"b"\tc'])
def test_a_quoted_cell_of_tsv_stays_whole(rows_of, cell):
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows([["id", "text"], ["A-1", cell], ["A-2", "ok"]])
    assert rows_of("a.tsv", text.getvalue()) == [{"id": "A-1", "text": cell}, {"id": "A-2", "text": "ok"}]


def test_tsv_that_can_be_read_in_two_ways_is_a_row_error(rows_of):
    bad, good = rows_of("a.tsv", 'id\ttext\nann\t"Hello\nbob\tthere"\ncy\tok\n')
    assert bad.id == "ann" and "line 2 starts a quoted cell that ends in line 3" in bad.error
    assert good == {"id": "cy", "text": "ok"}


@pytest.mark.parametrize(
    "letter",
    [
        "Dear team,\nplease call, text, or email me.\nMy lamp broke.\n",
        "Please call, text, or email me.",
        "Hi, Bob\nThanks, Ann\n",
        "Notice\nto all\n\nText\nThe lamp broke.\n",
        "[Draft] My lamp broke.\n",
        "[2031-05-01] started\n[2031-05-02] stopped\n",
    ],
)
def test_a_text_file_is_one_document(rows_of, letter):
    assert rows_of("letter.txt", letter) == [{"id": "letter.txt", "text": letter}]


@pytest.mark.parametrize("name", ["a.txt", "a.dat", "a"])
@pytest.mark.parametrize(
    "data",
    [
        "text\na\nb\n",
        "n|text\n1|a\n2|b\n",
        '{"text": "a"}\n{"text": "b"}\n',
        '[\n{"text": "a"}, {"text": "b"}]',
    ],
)
def test_rows_under_any_name_are_rows_unless_whole_files_are_asked_for(texts_of, name, data):
    assert texts_of(name, data) == ["a", "b"]
    assert texts_of(name, data, whole_files=True) == [data]


def test_a_table_without_the_column_does_not_become_one_document(rows_of):
    with pytest.raises(UsageError, match=r"(?s)only \['id', 'body'\].*--text-field.*--whole-files"):
        rows_of("a.txt", "id\tbody\n1\tMy lamp broke\n2\tKettle leaks\n")


def test_a_pipe_may_be_gzipped_and_says_when_it_is_one_document():
    code = "from structgen.extraction.readers import *\nwith open_rows('-', ['text']) as r: print([*r()])"
    data = gzip.compress(b"body\na")
    result = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True, check=True)
    assert result.stdout.strip() == rb"[{'id': None, 'text': 'body\na'}]"
    assert b"is read as one document" in result.stderr


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl.gz", '"é"\n'),
        ("a.jsonl", '{"text": "é"}\n'),
        ("a.json.GZ", '[{"text": "é"}]'),
        ("a.csv.gz", "id;text\n1;é"),
        ("a.gz", "id\ttext\n1\té"),
        ("a.txt.gz", "é"),
        ("a.html.gz", "<p>é</p>"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_gzip_is_unpacked(rows_of, name, data, encoding):
    (row,) = rows_of(name, gzip.compress(data.encode(encoding)))
    assert row == "é" or row["text"] == "é"


def test_a_bad_archive_gives_no_rows(rows_of, monkeypatch):
    packed = gzip.compress(b'{"text": "a"}\n' * 100_000)
    for data, message in [(packed[:-20], "cut short"), (packed[:-8] + bytes(8), "is damaged")]:
        with pytest.raises(UsageError, match=message):
            rows_of("a.jsonl.gz", data)
    monkeypatch.setattr(limits, "MAX_GZIP_BYTES_AT_ANY_FACTOR", 1_000_000)
    with pytest.raises(UsageError, match="unpacks to more than 1,000,000 bytes"):
        rows_of("a.jsonl.gz", packed)


WESTERN = [
    "The lamp cost £40, and it’s broken",
    "Señor Muñoz pagó 40 €",
    "Die Lampe ist beschädigt, schöne Grüße",
    "La lampe est arrivée cassée, et j’attends une réponse",
    "A lâmpada não funciona",
    "Lampan är trasig, vänligen återbetala",
]
FOREIGN = [
    ("cp1250", "Lampa przyszła uszkodzona, proszę o zwrot pieniędzy"),
    ("cp1250", "Zażółć gęślą jaźń"),
    ("cp1250", "Lampa přišla rozbitá, prosím o vrácení peněz"),
    ("cp1251", "Лампа пришла разбитой, прошу вернуть деньги"),
    ("cp1251", "The parcel for Иван Петров was lost on its way to the office"),
    ("shift_jis", "ランプが壊れて届きました。返金の申請をお願いします"),
]


def table_of(*texts):
    return "id\ttext\n" + "".join(f"{number}\t{text}\n" for number, text in enumerate(texts))


@pytest.mark.parametrize("text", WESTERN)
@pytest.mark.parametrize("end", [b"", b"\x1a"], ids=["", "with the end mark of DOS"])
def test_western_text_needs_no_flag(texts_of, text, end):
    assert texts_of("a.txt", text.encode("cp1252") + end) == [text + end.decode()]


def test_files_that_were_joined_may_differ_in_encoding(texts_of):
    data = table_of("Привет").encode() + f"1\t{WESTERN[2]}\n".encode("cp1252")
    assert texts_of("a.tsv", data) == ["Привет", WESTERN[2]]


@pytest.mark.parametrize(("encoding", "text"), FOREIGN)
def test_another_code_page_is_refused_until_it_is_named(rows_of, texts_of, tmp_path, encoding, text):
    texts = [*["It’s a lamp that doesn’t work"] * 200, text, text]
    with pytest.raises(UsageError, match="Name its encoding with --encoding"):
        rows_of("a.tsv", table_of(*texts).encode(encoding))
    assert texts_of("a.tsv", table_of(*texts).encode(encoding), encoding=encoding) == texts
    for name, form in [("a.txt", "{}"), ("a.html", "<p>{}</p>"), ("a.eml", "Received: by relay\n\n{}")]:
        data = form.format(text).encode(encoding)
        assert "--encoding" in rows_of(name, data)[0].error
        assert texts_of(name, data, encoding=encoding) == [text]
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        read_text(str(tmp_path / "a.txt"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_stays_unicode_under_another_encoding(texts_of, encoding):
    assert texts_of("a.txt", "Dziękuję".encode(encoding), encoding="cp1250") == ["Dziękuję"]


def test_a_declared_charset_wins(texts_of):
    data = '<meta charset="windows-1251"><p>Привет'.encode("cp1251")
    assert texts_of("a.html", data, encoding="cp1250") == ["Привет"]


def test_a_bad_byte_in_a_named_encoding_harms_only_its_row(texts_of):
    data = "text\n東京\n".encode("cp932") + b"\x81 x\n" + "表\n".encode("cp932")
    assert texts_of("a.csv", data, encoding="cp932") == ["東京", "\udcff x", "表"]


@pytest.mark.parametrize("encoding", ["ansi 5", "base64", "idna", "", 1250])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(UsageError, match="is not a text encoding"):
        InputOptions(encoding)


def test_a_workbook_keeps_the_values_that_its_cells_show(rows_of):
    def change(book):
        book["S1"]["A2"].number_format = "000"

    day, moment = datetime.date(2031, 5, 1), datetime.datetime(2031, 5, 1, 9, 30)
    rows = [
        ["id", "text", "due"],
        [7, " a_x000D_\nb ", day],
        [],
        ["id", "text", "due"],
        [8, 2.5, moment],
        [9],
    ]
    assert rows_of("a.xlsx", workbook(rows, change=change), ["text", "due"]) == [
        {"id": "007", "text": "a\nb", "due": day},
        {"id": 8, "text": 2.5, "due": moment},
        {"id": 9, "text": None, "due": None},
    ]


def with_sheet_changed(data, old, new):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(file, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


def test_a_formula_gives_its_stored_result_or_an_error(rows_of):
    data = workbook([["id", "text"], [1, "=1+1"], [2, "=2+2"], [3, "#N/A"]])
    stored, unsaved, failed = rows_of("a.xlsx", with_sheet_changed(data, b"1+1</f><v", b"1+1</f><v>2</v><v"))
    assert stored == {"id": 1, "text": 2}
    assert unsaved.id == 2 and "cell B3 of sheet 'S1' has a formula with no stored result" in unsaved.error
    assert failed == BadRow("cell B4 of sheet 'S1' has the error #N/A", 3)


def test_a_sheet_that_understates_its_size_is_read_in_full(texts_of):
    data = with_sheet_changed(workbook([["id", "text"], [1, "a"], [2, "b"]]), b'ref="A1:B3"', b'ref="A1:A1"')
    assert texts_of("saved as.csv", data) == ["a", "b"]


def test_every_sheet_is_read_or_named(texts_of):
    def hide(book):
        book["S5"].sheet_state = "hidden"

    sheets = [["Read me first"]], [["text"], ["a"]], [], [["n", "text"], [1, "b"]], [["text"], ["old"]]
    with pytest.warns(UserWarning) as given:
        rows = texts_of("a.xlsx", workbook(*sheets, change=hide))
    first, second = (str(warning.message) for warning in given)
    assert rows == ["a", "b"]
    assert "'S1'" in first and "has no header" in first and "'S5'" in second and "is hidden" in second


def test_a_workbook_that_can_t_be_read_says_why(rows_of, monkeypatch):
    data = workbook([["text"], ["a"]])
    for broken, message in [
        (data[:2000], "is a damaged Excel workbook"),
        (with_sheet_changed(data, b"</sheetData>", b"<"), "is a damaged Excel workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(500) + "EncryptedPackage".encode("utf-16-le"), "locked with a password"),
        (b"\xd0\xcf\x11\xe0" + bytes(500), "old Office document"),
        (workbook([]), "no visible sheet"),
    ]:
        with pytest.raises(UsageError, match=message):
            rows_of("a.xlsx", broken)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(UsageError, match="limit of 1,000 bytes after decompression"):
        rows_of("a.xlsx", data)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 2_000_000)
    monkeypatch.setattr(limits, "MAX_JSON_OBJECT_CHARACTERS", 2_000_000)
    monkeypatch.setattr(document_limits, "MAX_CHARACTERS", 2_000_000)


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.jsonl", '{"text": "a"}\n{"text": "X"}\n{"text": "c"}\n'), ("a.csv", 'text\na\n"X"\nc\n')],
)
def test_a_line_past_the_limit_is_one_bad_row_and_is_not_held(rows_of, small_limits, name, form):
    data = form.replace("X", "x" * 40_000_000).encode()
    tracemalloc.start()
    first, bad, last = rows_of(name, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (first, last) == ({"text": "a"}, {"text": "c"}) and peak < 20_000_000
    assert "exceeds the limit of 2,000,000 characters" in bad.error


@pytest.mark.parametrize(
    ("name", "form"), [("a.csv", 'text\n"X"\nc\n'), ("a.json", '[\n"X"]'), ("a.json", '\n{"text": "X"}')]
)
def test_a_value_past_the_limit_with_no_end_in_sight_refuses_the_file(rows_of, small_limits, name, form):
    with pytest.raises(UsageError, match=r"line 2 of .* exceeds the limit of 2,000,000 characters"):
        rows_of(name, form.replace("X", ("x" * 999 + "\n") * 4000))


def test_a_text_file_past_the_limit_is_a_bad_row(rows_of, small_limits):
    assert "limit of 2,000,000 characters" in rows_of("a.txt", "word " * 500_000)[0].error


def test_json_is_read_across_its_windows_and_bad_syntax_is_found_at_once(rows_of, small_limits):
    rows = [{"text": "😀", "n": [True, None, -1.5e-7]}] * 60_000
    assert rows_of("a.json", json.dumps(rows)) == rows
    with pytest.raises(UsageError, match="is not JSON, at line 1"):
        rows_of("a.json", '[{"text" 1}, ' + json.dumps(rows)[1:])


def test_the_manual_states_every_limit():
    page = (ROOT / "docs" / "input.md").read_text()
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f" {value // 1_000_000} MB" if "BYTES" in name else f" {value:,} ") in page
