"""An extraction gives one record for each row, and resumes after any interruption."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pydantic
import pytest

import structgen
from structgen.cli.main import main
from structgen.extraction import journal
from structgen.extraction.rows import Task
from structgen.extraction.run_files import RunFiles
from structgen.extraction.run_settings import Format1Schema

SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string", "maxLength": 4}, "flag": {"type": "boolean"}},
    "required": ["word", "flag"],
    "additionalProperties": False,
}
ROWS = [{"id": f"r{number}", "text": f"{number} " * (number % 5)} for number in range(12)]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


class Picky(pydantic.BaseModel):
    flag: bool

    @pydantic.field_validator("flag")
    @classmethod
    def _third_fails(cls, flag):
        if next(_VALIDATED) == 1:
            raise TypeError("not today")
        return "checked"


_VALIDATED = itertools.count()


def test_a_bad_row_gets_its_error_and_the_run_goes_on(quick_model):
    rows = ["a", "", {"id": "x", "text": "b"}, {"body": "d"}, 7, {"text": "c", "id": 2.0}]
    with pytest.warns(UserWarning, match="serializer"):
        records = list(structgen.extract(quick_model, iter(rows), Picky))
    assert [record.id for record in records] == [1, 2, "x", 4, 5, 2]
    for record, words in zip(
        records, [None, "empty", "not today", "no field", "a row is", None], strict=True
    ):
        assert (
            (record.error is None and isinstance(record.value, Picky))
            if words is None
            else words in record.error
        )
    assert records[0].to_dict() == {
        "id": 1,
        "value": {"flag": "checked"},
        "error": None,
        "finish_reason": "stop",
        "forced": records[0].forced,
        "rejected": None,
        "confidence": None,
        "quotes": {},
        "conflicts": {},
        "settings": {"model": quick_model._core.name, "show_schema": "fields"},
        "kept": {},
    }


def test_an_endless_input_is_read_only_a_little_ahead(quick_model):
    numbers = itertools.count()
    records = structgen.extract(quick_model, map(str, numbers), bool)
    assert [record.id for record in itertools.islice(records, 5)] == [1, 2, 3, 4, 5]
    assert next(numbers) < 100


def test_a_model_that_has_died_stops_the_run_and_spoils_no_row(quick_model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(quick_model._core.connection.loop.forward, "run", lambda feeds: 1 / 0)
        with pytest.raises(structgen.ModelError):
            structgen.extract_to_file(quick_model, ["a", "b"], SCHEMA, tmp_path / "a.jsonl")
    assert structgen.extract_to_file(quick_model, ["a", "b"], SCHEMA, tmp_path / "a.jsonl").errors == 0


@pytest.fixture
def command(tmp_path, monkeypatch, quick_folder, quick_model, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(structgen, "load", lambda *_, **__: quick_model)
    Path("schema.json").write_text(json.dumps(SCHEMA))
    Path("in.jsonl").write_text(lines(ROWS))

    def run(out, *flags, source="in.jsonl"):
        status = main(
            ["extract", source, "--schema", "schema.json", "--model", quick_folder, "--out", out, *flags]
        )
        return status, capsys.readouterr().err

    return run


def test_the_command_writes_a_line_for_each_row_and_a_summary(command):
    status, said = command("out.jsonl", "--max-tokens", "13")
    records = [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()]
    keys = [
        "id",
        "value",
        "error",
        "finish_reason",
        "forced",
        "rejected",
        "confidence",
        "quotes",
        "conflicts",
        "settings",
        "kept",
    ]
    assert [list(record) for record in records] == [keys] * 12
    assert [record["id"] for record in records] == [row["id"] for row in ROWS]
    closed = sum(record["finish_reason"] == "budget" for record in records)
    forced = sum(bool(record["forced"]) for record in records)
    assert (status, said.splitlines()[-1]) == (
        0,
        f"out.jsonl: 12 rows, 3 with an error, {closed} closed by the token budget, "
        f"{forced} with a value that structgen chose or cut",
    )
    assert closed and len({json.dumps(record["value"]) for record in records}) > 2


class Stop(BaseException):
    """Stands in for a kill, since no handler of the run catches it."""


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "out.parquet"])
@pytest.mark.parametrize(
    "fault", [Stop(), OSError(errno.ENOSPC, "No space left on device")], ids=["kill", "full disk"]
)
def test_a_run_that_stops_in_any_write_resumes_to_the_same_output(command, monkeypatch, out, fault):
    Path("in.jsonl").write_text(lines(ROWS[:3]))
    said, whole = command(out)[1], Path(out).read_bytes()
    real_open = Path.open
    for moment in itertools.count():
        for path in Path().glob("out.*"):
            path.unlink()
        writes = itertools.count()

        def failing_open(path, mode="r", *arguments, moment=moment, writes=writes, **options):
            file = real_open(path, mode, *arguments, **options)

            class Failing:
                """A file whose write number `moment` stops halfway, and whose later writes fail."""

                def __getattr__(self, name):
                    return getattr(file, name)

                def __enter__(self):
                    return self

                def __exit__(self, *_):
                    file.close()

                def write(self, data):
                    if (number := next(writes)) < moment:
                        return file.write(data)
                    if number == moment:
                        file.write(data[: len(data) // 2])
                    raise fault

            return file if mode[0] == "r" else Failing()

        with monkeypatch.context() as patch:
            patch.setattr(Path, "open", failing_open)
            try:
                status, message = command(out)
            except Stop:
                status, message = 2, "it resumes"
        if status == 0:
            break
        assert "it resumes" in message
        assert command(out) == command(out) == (0, said)
        assert Path(out).read_bytes() == whole
        assert sorted(path.name for path in Path().glob("out.*")) == [out, f"{out}.structgen"]
    assert moment >= 7


def test_a_process_that_is_killed_resumes_to_the_same_output(command, quick_folder):
    Path("in.jsonl").write_text(lines({"text": f"{number}"} for number in range(80)))
    command("whole.jsonl")
    flags = ["extract", "in.jsonl", "--schema", "schema.json", "--model", quick_folder, "--out", "out.jsonl"]
    with subprocess.Popen([sys.executable, "-m", "structgen", *flags]) as process:
        while not (os.path.exists("out.jsonl") and os.path.getsize("out.jsonl") > 3000):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        assert "another run is writing" in command("out.jsonl")[1]
        process.kill()
    assert os.path.getsize("out.jsonl") < os.path.getsize("whole.jsonl")
    os.truncate("out.jsonl", os.path.getsize("out.jsonl") - 9)
    assert command("out.jsonl")[0] == 0
    assert Path("out.jsonl").read_bytes() == Path("whole.jsonl").read_bytes()


def test_a_second_run_is_refused_and_the_lock_needs_no_file(tmp_path):
    out = tmp_path / "a.jsonl"
    with RunFiles(out).opened():
        with (
            pytest.raises(structgen.UsageError, match="another run is writing"),
            RunFiles(out).opened(),
        ):
            pass
        assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl.structgen"]
    with RunFiles(out).opened():
        pass


def test_a_run_and_one_of_release_0_1_0_exclude_each_other(tmp_path):
    fcntl = pytest.importorskip("fcntl", reason="release 0.1.0 takes no lock on Windows")
    out = tmp_path / "a.jsonl"
    with open(f"{out}.structgen", "a+b") as log:

        def lock_as_the_release_does():
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)

        with RunFiles(out).opened(), pytest.raises(BlockingIOError):
            lock_as_the_release_does()
        lock_as_the_release_does()
        with (
            pytest.raises(structgen.UsageError, match="another run is writing"),
            RunFiles(out).opened(),
        ):
            pass


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])
def test_another_run_s_output_and_a_stranger_s_file_are_left_alone(command, out):
    command(out)
    whole = Path(out).read_bytes()
    Path("other.json").write_text('{"type": "null"}')
    Path("other.jsonl").write_text(lines([*ROWS[:-1], {"text": "new"}]))
    for flags, word in [
        (["--schema", "other.json"], "schema"),
        (["--model", "other"], "model"),
        (["--instruction", "Go."], "instruction"),
        (["--max-tokens", "99"], "set of options"),
    ]:
        status, message = command(out, *flags)
        assert status == 2 and f"another {word}" in message
    assert "another input" in command(out, source="other.jsonl")[1]
    assert Path(out).read_bytes() == whole
    for text in ("mine", "mine\n", lines(ROWS)):
        Path(out).write_text(text)
        assert "is not from this run" in command(out)[1]
        assert Path(out).read_text() == text
    assert "is not from this run" in command("in.jsonl")[1]
    assert not Path("in.jsonl.structgen").exists()
    Path(out).unlink()
    assert command(out, "--schema", "other.json")[0] == 0


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])
def test_a_run_that_did_no_row_may_change_its_settings(command, out):
    assert "Raise max_tokens" in command(out, "--max-tokens", "2")[1]
    assert command(out, "--max-tokens", "20")[0] == 0


def test_an_iterable_is_checked_row_by_row(quick_model, tmp_path):
    def run(*rows):
        return structgen.extract_to_file(quick_model, iter(rows), SCHEMA, tmp_path / "a.jsonl")

    assert (run("a").rows, run("a", "b").rows) == (1, 2)
    with pytest.raises(structgen.UsageError, match="differs at row 2"):
        run("a", "c")


def test_a_log_of_format_1_resumes_and_a_later_one_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 1, "value": true, "error": null, "finish_reason": "budget"}\n')
    log = '{"structgen": "extract", "version": 1, "settings": {"schema": "old", "model": "m"}}\n'
    log += '["748fb3b5d552d48e", "015d395576332006"]\n'

    def resume(text):
        (tmp_path / "a.jsonl.structgen").write_text(text)
        files = RunFiles(tmp_path / "a.jsonl")
        stored = journal.Journal(files)
        with files.opened():
            format_1 = Format1Schema("old", lambda: None)
            stored.resume({"schema": "new", "model": "m"}, iter([Task(1, "prompt")]), format_1)
        return stored.summary

    assert resume(log) == structgen.Summary(rows=1, errors=0, closed_by_budget=1, forced=1)
    with pytest.raises(structgen.UsageError, match="format 6"):
        resume(log.replace('"version": 1', '"version": 6'))


def test_a_file_with_no_usable_row_is_refused_before_anything_is_written(command):
    status, message = command("out.jsonl", "--text-field", "body")
    assert status == 2 and "no field 'body'" in message and not list(Path().glob("out*"))


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_rows_from_before_a_source_raised_are_kept(quick_model, tmp_path, suffix):
    def failing():
        yield from ["one", "two", "three"]
        raise ConnectionError("the database went away")

    records, out = [], tmp_path / f"out{suffix}"
    with pytest.raises(ConnectionError):
        records.extend(structgen.extract(quick_model, failing(), bool))
    assert [record.id for record in records] == [1, 2, 3]
    with pytest.raises(ConnectionError):
        structgen.extract_to_file(quick_model, failing(), bool, out)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quick_model._core.connection.loop.forward, "run", lambda feeds: 1 / 0)
        assert structgen.extract_to_file(quick_model, ["one", "two", "three"], bool, out).rows == 3
