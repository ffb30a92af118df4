"""A key is added with one entry in `log_format.KEYS_ADDED`, and logs of every version still resume."""

import contextlib
import json
from pathlib import Path

import pytest

import structgen
from structgen.extraction import log_format
from structgen.extraction.journal import Journal
from structgen.extraction.rows import Task
from structgen.extraction.run_files import RunFiles, digest
from structgen.extraction.run_settings import Format1Schema

KEYS = ["id", "value", "error", "finish_reason"]
ADDED_IN_3 = {"forced": [], "rejected": None, "confidence": None}


def write_as_json_lines(records, file):
    """Stands in for a table's writer, to show what one is given."""
    file.write("".join(json.dumps(record) + "\n" for record in records).encode())


def extract(out, count, *, finish=True, value=None, **more_keys):
    """Runs the rows up to `count` that are not yet done. Without `finish`, the run stops as if killed."""
    files = RunFiles(out)
    journal = Journal(files, write_as_json_lines if files.is_table else None)
    tasks = (Task(number, "a prompt") for number in range(1, count + 1))
    with files.opened():
        journal.resume({"schema": "s"}, tasks, Format1Schema("s", lambda: None))
        if not journal.is_finished:
            for task in tasks:
                record = {"id": task.id, "value": value or {"n": 7}, "error": None, "finish_reason": "stop"}
                added = ADDED_IN_3 if 3 in log_format.KEYS_ADDED else {}
                journal.add(digest(task[:2]), record | added | more_keys)
            if finish:
                journal.finish()
    return journal.summary


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@contextlib.contextmanager
def a_later_release():
    """Stands in for a release whose format adds the column "quote"."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(log_format.KEYS_ADDED, 6, {"quote": "unknown"})
        yield


@contextlib.contextmanager
def the_release_of_format(last):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log_format, "with_defaults", dict)
        patch.setattr(
            log_format,
            "KEYS_ADDED",
            {version: log_format.KEYS_ADDED[version] for version in range(1, last + 1)},
        )
        yield


def test_the_table_has_the_keys_of_a_record():
    assert log_format.record_keys(1) == log_format.record_keys(2) == KEYS
    assert list(structgen.Record(1).to_dict()) == log_format.record_keys(log_format.current_version())


def test_the_bytes_of_format_5_which_also_resumes_format_3(tmp_path):
    with the_release_of_format(3):
        extract(tmp_path / "a.jsonl", 1)
    assert (tmp_path / "a.jsonl").read_text() == (
        '{"id": 1, "value": {"n": 7}, "error": null, "finish_reason": "stop", '
        '"forced": [], "rejected": null, "confidence": null}\n'
    )
    assert extract(tmp_path / "a.jsonl", 2).rows == 2
    assert (
        (tmp_path / "a.jsonl")
        .read_text()
        .endswith('"quotes": {}, "conflicts": {}, "settings": null, "kept": {}}\n')
    )
    extract(tmp_path / "b.jsonl", 1)
    assert '"version": 5' in (tmp_path / "b.jsonl.structgen").read_text()


def test_an_older_record_that_the_budget_ended_is_named_as_a_whole(tmp_path):
    with the_release_of_format(2):
        extract(tmp_path / "a.parquet", 1, finish=False, finish_reason="budget")
    assert extract(tmp_path / "a.parquet", 2).forced == 1
    assert [row["forced"] for row in json_lines(tmp_path / "a.parquet")] == [[""], []]


def test_the_bytes_of_format_2(tmp_path):
    with the_release_of_format(2):
        extract(tmp_path / "a.jsonl", 1)
    assert (tmp_path / "a.jsonl").read_text() == (
        '{"id": 1, "value": {"n": 7}, "error": null, "finish_reason": "stop"}\n'
    )
    assert (tmp_path / "a.jsonl.structgen").read_text() == (
        '{"structgen": "extract", "version": 2, "settings": {"schema": "s"}}\n'
        '["fe2b2c30cdf1a77a", "2f635649e9459044"]\n'
    )


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_log_keeps_its_records_and_gets_added_ones_with_the_column(tmp_path, version):
    out, log = tmp_path / "a.jsonl", tmp_path / "a.jsonl.structgen"
    with the_release_of_format(2):
        extract(out, 1)
    log.write_text(log.read_text().replace('"version": 2', f'"version": {version}'))
    records_before, log_before = out.read_text(), log.read_text()
    with a_later_release():
        assert [extract(out, count, quote="q").rows for count in (2, 3)] == [2, 3]
    assert out.read_text().startswith(records_before) and log.read_text().startswith(log_before)
    assert [record.get("quote") for record in json_lines(out)] == [None, "q", "q"]


def test_a_table_s_writer_gets_the_default_where_an_older_record_lacks_the_key(tmp_path):
    name = "a.csv"
    extract(tmp_path / name, 1, finish=False)
    with a_later_release():
        assert [extract(tmp_path / name, 2, quote="q").rows for _ in range(2)] == [2, 2]
    rows = json_lines(tmp_path / name)
    assert [row["quote"] for row in rows] == ["unknown", "q"]


@pytest.mark.parametrize(
    ("rows_before", "message"),
    [(0, "is in format 6, and this release reads formats up to 5"), (1, "a later format, from line 2")],
    ids=["begun", "continued"],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_a_later_release_s_work_asks_for_an_upgrade_and_is_left_alone(tmp_path, name, rows_before, message):
    extract(tmp_path / name, rows_before, finish=False)
    with a_later_release():
        extract(tmp_path / name, 2, finish=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(structgen.UsageError, match=f"{message}. Upgrade structgen"):
        extract(tmp_path / name, 3)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_key_that_was_added_by_hand_is_not_taken_for_a_later_format(tmp_path):
    out = tmp_path / "a.jsonl"
    extract(out, 1)
    out.write_text(json.dumps(json_lines(out)[0] | {"note": "mine"}) + "\n")
    with pytest.raises(structgen.UsageError, match="is not from this run"):
        extract(out, 2)
