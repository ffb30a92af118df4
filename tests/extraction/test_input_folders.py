"""A folder is one data set or a collection of documents, and nothing in it is lost in silence."""

import gzip
import io
import json
import os

import pyarrow
import pyarrow.parquet
import pytest
from scripted import scripted_model

import structgen
from structgen import UsageError
from structgen.extraction.input_options import InputOptions
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import BadRow, Template

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def lines(*texts, **fields):
    return "".join(json.dumps({"text": text, **fields}) + "\n" for text in texts).encode()


def parquet(*texts, column="text"):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({column: texts}), file)
    return file.getvalue()


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def rows_of(path, wanted=("text",), **options):
    with open_rows(path, wanted, options=InputOptions(**options)) as read:
        rows = list(read())
        assert rows == list(read())
    return rows


def test_parts_are_one_data_set_in_the_order_of_their_paths(tmp_path):
    files = {
        "sub/000000_0": parquet("f"),
        "part-00001-ab12-c000.json.gz": gzip.compress(lines("d")),
        "part-00002-ab12-c000.json": b"",
        "part-00003.csv": b"text\ne\n",
        "b.snappy.parquet": parquet("c"),
        "a.jsonl": lines("a", "b"),
        "_temporary/0/x.jsonl": lines("unfinished"),
        **dict.fromkeys(["_SUCCESS", "_metadata", ".a.jsonl.crc", "a.crc", "README.md"], b"x"),
    }
    assert rows_of(fill(tmp_path, files)) == [{"text": text} for text in "abcdef"]
    records = structgen.extract(scripted_model("7"), tmp_path, int)
    assert [(record.id, record.value) for record in records] == [(number, 7) for number in range(1, 7)]


def test_a_partition_s_path_gives_columns(tmp_path):
    files = {
        "region=New%20York/year=2031/0.parquet": parquet("a"),
        "region=__HIVE_DEFAULT_PARTITION__/year=2032/0.jsonl": b'"b"\n',
    }
    assert rows_of(fill(tmp_path, files), ["text", "region"]) == [
        {"region": "New York", "year": "2031", "text": "a"},
        {"region": None, "year": "2032", "text": "b"},
    ]


def test_a_field_of_json_may_be_in_only_some_parts(tmp_path):
    fill(tmp_path, {"0.jsonl": lines("a"), "1.jsonl": lines("b", area="eu")})
    assert rows_of(tmp_path, ["text", "area"]) == [{"text": "a"}, {"text": "b", "area": "eu"}]
    with pytest.raises(UsageError, match=r"no column 'region', only \['text', 'area'\]"):
        rows_of(tmp_path, ["text", "region"])


def test_a_bad_row_names_its_part(tmp_path):
    _, bad = rows_of(fill(tmp_path, {"day/1.jsonl": lines("a") + b"{\n"}))
    assert bad.error.startswith("in day/1.jsonl, line 2 is not JSON")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("1.parquet", parquet("b")[:-9], r"1\.parquet as Parquet"),
        ("1.parquet", parquet("b", column="body"), r"1\.parquet has no column 'text', only \['body'\]"),
        ("1.jsonl.gz", gzip.compress(lines("b"))[:-9], r"1\.jsonl\.gz: the gzip archive is cut short"),
        (
            "letter.txt",
            b"Dear team",
            r"(?s)such as 0\.jsonl, and other files, such as letter\.txt.*--whole-files",
        ),
        ("_delta_log/0.json", b"{}", "other files, such as _delta_log"),
    ],
    ids=["damaged", "another column", "cut short", "mixed", "a Delta table"],
)
def test_a_data_set_is_read_in_full_or_refused(tmp_path, name, data, message):
    with pytest.raises(UsageError, match=message):
        rows_of(fill(tmp_path, {"0.jsonl": lines("a"), name: data}))


def test_files_of_json_lines_can_still_be_documents(tmp_path):
    chat = '{"said": "a"}\n{"said": "b"}\n'
    fill(tmp_path, {"chat.jsonl": chat.encode()})
    with pytest.raises(UsageError, match=r"(?s)--text-field.*--whole-files"):
        rows_of(tmp_path)
    assert rows_of(tmp_path, whole_files=True) == [{"id": "chat.jsonl", "text": chat}]
    fill(tmp_path, {"letter.txt.gz": gzip.compress(b"Dear team")})
    assert [row["text"] for row in rows_of(tmp_path)] == [chat, "Dear team"]


def test_csv_and_json_files_stay_documents_with_a_warning_if_they_have_rows(tmp_path):
    fill(tmp_path, {"a.json": b'{"text": "a"}', "b.csv": b"item,price\nLamp,5\nDesk,9\n"})
    assert [row["id"] for row in rows_of(tmp_path)] == ["a.json", "b.csv"]
    fill(tmp_path, {"a.csv": b"text\na\nb\n"})
    with pytest.warns(UserWarning, match=r"a\.csv has rows of its own"):
        assert rows_of(tmp_path)[0] == {"id": "a.csv", "text": "text\na\nb\n"}
    assert len(rows_of(tmp_path, whole_files=True)) == 3


def test_a_folder_of_documents_has_no_other_columns(tmp_path):
    with pytest.raises(UsageError, match="no column 'region'"):
        rows_of(fill(tmp_path, {"a.txt": b"a"}), ["text", "id", "region"])


def test_linked_folders_are_followed_once(tmp_path):
    fill(tmp_path, {"in/z/a.txt": b"a", "elsewhere/b.txt": b"b"})
    for link, target in [("alias", "in/z"), ("m", "elsewhere"), ("n", "elsewhere"), ("z/loop", "in")]:
        (tmp_path / "in" / link).symlink_to(tmp_path / target)
    expected = [{"id": "m/b.txt", "text": "b"}, {"id": "z/a.txt", "text": "a"}]
    assert rows_of(tmp_path / "in") == expected
    (tmp_path / "in" / "up").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match="up links to a folder that holds the input"):
        assert rows_of(tmp_path / "in") == expected


def test_a_linked_part_is_read_once(tmp_path):
    (fill(tmp_path, {"monday.jsonl": lines("a")}) / "latest.jsonl").symlink_to("monday.jsonl")
    assert rows_of(tmp_path) == [{"text": "a"}]


def test_broken_links_and_unreadable_folders_are_reported(tmp_path, monkeypatch):
    fill(tmp_path, {"a.txt": b"a", "shut/b.txt": b"b"})
    (tmp_path / "gone").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to("loop")
    scan = os.scandir

    def scan_unless_shut(path):  # Permissions would not stop a test that runs as root.
        if str(path).endswith("shut"):
            raise PermissionError(13, "Permission denied")
        return scan(path)

    monkeypatch.setattr(os, "scandir", scan_unless_shut)
    assert rows_of(tmp_path)[1:] == [
        BadRow("the link to nowhere is broken. Mend it, or remove it", "gone"),
        BadRow("the link to loop is broken. Mend it, or remove it", "loop"),
        BadRow("can't read the folder: Permission denied", "shut"),
    ]
    (tmp_path / "a.txt").rename(tmp_path / "a.jsonl")
    with pytest.raises(UsageError, match="At gone, the link to nowhere is broken"):
        rows_of(tmp_path)


def old_tasks(path):
    return [task[:2] for task in Template("", "text").tasks(rows_of(path, log_version=4))]


def test_an_older_log_s_folder_is_read_as_it_was(tmp_path):
    files = {
        "in/a.jsonl": lines("a"),
        "in/b.html.gz": gzip.compress(b"b"),
        "in/c.txt": "Dziękuję".encode("cp1250"),
        "in/d.txt": "Привет".encode("cp1251"),
        "elsewhere/e.txt": b"e",
    }
    (fill(tmp_path, files) / "in" / "link").symlink_to(tmp_path / "elsewhere")
    expected = [("a.jsonl", '{"text": "a"}'), ("b.html.gz", ""), ("c.txt", "Dziêkujê"), ("d.txt", "")]
    assert old_tasks(tmp_path / "in") == expected


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"Source,CRM\ntext,label\na,x\n", [(1, "a")]),
        (b'id\ttext\nann\t"Hello\nbob\tof 5"\n', [("ann", '"Hello'), ("bob", 'of 5"')]),
        (b'[{"id": "x", "text": "a"}]', [("x", "a")]),
    ],
)
def test_an_older_log_s_file_is_read_as_it_was(tmp_path, data, expected):
    assert old_tasks(fill(tmp_path, {"a.txt": data}) / "a.txt") == expected
