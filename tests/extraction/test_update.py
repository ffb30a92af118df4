"""A job that runs again and again: updates, redone rows, keys, and the limit on errors."""

import csv
import itertools
import json
import random
import re
import sys
from pathlib import Path

import pyarrow.parquet
import pydantic
import pytest
from scripted import scripted_model

import structgen
from structgen.cli.main import main
from structgen.extraction import to_file
from structgen.extraction.input_options import InputOptions
from structgen.extraction.plan import Plan
from structgen.extraction.rows import Template
from structgen.extraction.summary import ErrorLimit, TooManyErrorsError

OUTPUTS = ["out.jsonl", "out.csv", "out.parquet"]
SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "integer"}},
    "required": ["n"],
    "additionalProperties": False,
}
FIRST = [{"id": f"r{number}", "text": f"text {number}", "region": "N"} for number in range(200)]
SECOND = [row | {"text": "edited 7"} if at < 5 else row for at, row in enumerate(FIRST[:100] + FIRST[105:])]
SECOND[50:50] = [{"id": f"new{number}", "text": f"text {number}", "region": "S"} for number in range(5)]


def run(rows, out, done=None, before_row=None, keep=(), model="a model", **options):
    """A run whose stand-in for a model copies a row's number, fails on "bad", and lists what it does."""

    def extractor(tasks):
        for task in tasks:
            if before_row:
                before_row()
            error = task.error or ("it is bad" if "bad" in task.prompt and model == "a model" else None)
            value = None if error else {"n": int(re.findall(r"\d+", task.prompt)[-1])}
            forced = ["/n"] if "hard" in task.prompt else []
            yield structgen.Record(task.id, value, error, None if error else "stop", value, forced).to_dict()
            if done is not None:
                done.append(task.id)

    template = Template(None, "text", options.pop("id_field", None), keep)
    plan = Plan(SCHEMA, template, {}, options.pop("confidence", False))
    return to_file.run(extractor, model, rows, plan, out, to_file.RunOptions(**options))


def records_in(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def files_of(out):
    return {path.name: path.read_bytes() for path in out.parent.glob(f"{out.name}*")}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("first_options", [{}, {"update": True}])
@pytest.mark.parametrize("name", OUTPUTS)
def test_an_update_does_only_what_is_new_and_equals_a_fresh_run(name, first_options):
    done = []
    run(FIRST, name, **first_options)
    summary = run(SECOND, name, done, update=True)
    assert done == [*(f"r{number}" for number in range(5)), *(f"new{number}" for number in range(5))]
    assert (summary.rows, summary.generated, summary.removed) == (200, 10, 5)
    run(SECOND, f"fresh-{name}")
    assert Path(name).read_bytes() == Path(f"fresh-{name}").read_bytes()
    assert sorted(files_of(Path(name))) == [name, f"{name}.structgen"]
    assert b'"r100"' not in Path(f"{name}.structgen").read_bytes()
    # Neither kind of run has anything left to do, so neither needs its model.
    assert (
        run(SECOND, name, before_row=pytest.fail, update=True)
        == run(SECOND, name, before_row=pytest.fail)
        == summary
    )


class Killed(BaseException):
    """Stands in for a kill, since no handler of the run catches it."""


@pytest.mark.parametrize("has_earlier_run", [True, False])
@pytest.mark.parametrize("name", OUTPUTS[:2])
def test_a_kill_at_any_line_loses_no_row_and_leaves_a_whole_output(name, has_earlier_run):
    first, second = FIRST[:3], [FIRST[0], FIRST[1] | {"text": "edited 7"}, FIRST[9]]
    run(second, f"fresh-{name}")
    whole, out = Path(f"fresh-{name}").read_bytes(), Path(name)
    if has_earlier_run:
        run(first, name)
    before = files_of(out)
    watched = ("update.py", "update_store.py", "journal.py")
    for moment in itertools.count(0, 3):
        for path in Path().glob(f"{name}*"):
            path.unlink()
        for own, content in before.items():
            Path(own).write_bytes(content)
        lines, done = itertools.count(), []

        def trace(frame, event, argument, moment=moment, lines=lines):
            if not frame.f_code.co_filename.endswith(watched):
                return None
            if event == "line" and next(lines) == moment:
                raise Killed
            return trace

        sys.settrace(trace)
        try:
            run(second, name, done, update=True)
            break
        except Killed:
            pass
        finally:
            sys.settrace(None)
        assert files_of(out).get(name) in (before.get(name), whole)
        run(second, name, done, update=True)
        assert (out.read_bytes(), len(done)) == (whole, len(set(done)))
        assert sorted(files_of(out)) == [name, f"{name}.structgen"]
    assert moment > 100


def test_a_line_of_the_store_that_was_cut_short_is_done_again():
    run(FIRST, "out.jsonl")
    calls = itertools.count()

    def kill_at_the_fourth():
        if next(calls) == 3:
            raise Killed

    with pytest.raises(Killed):
        run(SECOND, "out.jsonl", before_row=kill_at_the_fourth, update=True)
    store = Path("out.jsonl.structgen.update")
    store.write_bytes(store.read_bytes()[:-9])
    with pytest.raises(structgen.UsageError, match="unfinished update"):
        run(SECOND, "out.jsonl")
    assert run(SECOND, "out.jsonl", update=True).generated == 8


def test_an_unfinished_run_can_be_updated():
    def rows():
        yield from FIRST[:50]
        raise OSError("the share went away")

    with pytest.raises(OSError, match="went away"):
        run(rows(), "out.csv")
    assert run(SECOND, "out.csv", update=True).generated == 155
    assert sorted(files_of(Path("out.csv"))) == ["out.csv", "out.csv.structgen"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (SECOND, {"update": True, "model": "another"}, "(?s)another model.*add --redo"),
        (SECOND, {}, "(?s)another input.*add --update"),
        (SECOND, {"redo": ["errors"]}, "(?s)no record for row 1 .*add --update"),
        (FIRST[1:], {"redo": ["errors"]}, "the id 'r0', which the input lacks"),
        (FIRST, {"redo": ["errors"], "keep": ["region"]}, "another set of kept fields"),
        (FIRST, {"redo": ["errors"], "confidence": True}, "begun without --confidence"),
        (FIRST, {"update": True, "id_field": "text"}, "(?s)another id field.*same --id-field"),
        ([], {"update": True}, "the input has no rows"),
        (
            [*FIRST, {"id": "r3", "text": "again 1"}],
            {"update": True},
            "rows 4 and 201 of the input have the same id, 'r3'",
        ),
        (FIRST, {"redo": ["unsure"]}, 'redo takes "errors", "forced" or both'),
        (FIRST, {"max_errors": 5.0}, "max_errors is a count"),
    ],
)
def test_a_refused_run_changes_nothing(rows, options, message):
    run(FIRST, "out.csv")
    before = files_of(Path("out.csv"))
    with pytest.raises(structgen.UsageError, match=message):
        run(rows, "out.csv", before_row=pytest.fail, **options)
    assert files_of(Path("out.csv")) == before


@pytest.mark.parametrize("name", OUTPUTS[:2])
def test_an_output_that_was_edited_is_not_overwritten_and_a_deleted_one_starts_anew(name):
    run(FIRST, name)
    Path(name).write_text(Path(name).read_text().replace("r7", "mine"))
    with pytest.raises(structgen.UsageError, match="has been changed|is not from this run"):
        run(SECOND, name, update=True)
    Path(name).unlink()
    assert run(SECOND, name, update=True).generated == 200


MIXED = [
    {"id": 1, "text": "fine 1"},
    {"id": 2, "text": "bad 2"},
    {"id": 3, "text": "hard 3"},
    {"id": 4, "text": ""},
]


@pytest.mark.parametrize(("redo", "ids"), [("errors", [2]), (["forced"], [3]), ("errors,forced", [2, 3])])
def test_a_redo_may_use_another_model_and_each_record_says_which(redo, ids):
    done = []
    run(MIXED, "out.jsonl")
    run(MIXED, "out.jsonl", done, redo=redo, model="a larger one")
    assert (
        done
        == [record["id"] for record in records_in("out.jsonl") if record["settings"]["model"] != "a model"]
        == ids
    )
    # The nightly command goes on as it was, and keeps what the redo made.
    before = Path("out.jsonl").read_bytes()
    run(MIXED, "out.jsonl", before_row=pytest.fail, update=True)
    assert Path("out.jsonl").read_bytes() == before


def test_a_redo_with_a_larger_budget_mends_a_cut_value_and_an_error_does_not_replace_one():
    model = scripted_model('"a long answer"')

    def redone(**options):
        structgen.extract_to_file(model, ["a long answer"], str, "out.jsonl", **options)
        [record] = records_in("out.jsonl")
        return record["value"], record["settings"]["max_tokens"]

    assert redone(max_tokens=6) == redone(max_tokens=7, redo=["forced"], on_budget="error") == ("a l", "6")
    assert redone(max_tokens=40, redo=["forced"]) == ("a long answer", "40")


def test_a_quote_whose_text_has_moved_is_found_again():
    for text in ("Ann", "  Ann"):
        structgen.extract_to_file(scripted_model('"Ann"'), [text], structgen.Quote, "out.jsonl", update=True)
    assert records_in("out.jsonl")[0]["quotes"][""]["start"] == 2


def test_kept_fields_follow_the_input_without_any_generation():
    rows = [
        {"SKU": 5, "text": "a 1", "region": "N", "size": float("nan")},
        {"SKU": 6, "text": "", "region": "S", "size": 2},
    ]
    run(rows, "out.parquet", id_field="sku", keep=["region"])
    rows[0]["region"] = "=W"
    run(rows, "out.parquet", before_row=pytest.fail, id_field="sku", keep=["region", "size"], update=True)
    table = pyarrow.parquet.read_table("out.parquet").select(["id", "n", "region", "size"]).to_pydict()
    assert table == {"id": ["5", "6"], "n": [1, None], "region": ["=W", "S"], "size": [None, "2"]}


def test_a_row_without_its_key_is_an_error():
    rows = [
        {"sku": "a", "text": "1", "region": "N"},
        {"sku": None, "text": "2", "region": "N"},
        {"text": "3"},
    ]
    records = list(structgen.extract(scripted_model("1"), rows, int, id_field="sku", keep=["region"]))
    assert (records[0].id, records[0].kept) == ("a", {"region": "N"})
    assert [record.id for record in records[1:]] == [None, None]
    assert [record.error[:30] for record in records[1:]] == [
        "the row's id, in the field 'sk",
        "the row has no field 'sku'. It",
    ]


def test_a_repeated_id_is_a_warning_in_a_plain_run_and_an_error_under_id_field():
    Path("in.csv").write_text("id,text\n1,a 1\n2,a 2\n1,a 3\n")
    with pytest.warns(UserWarning, match="rows 1 and 3 of in.csv have the same id, '1'"):
        assert run("in.csv", "out.jsonl").rows == 3
    with pytest.raises(structgen.UsageError, match="rows 1 and 3 of in.csv"):
        run("in.csv", "other.jsonl", id_field="id")


def test_a_row_past_the_limit_of_size_is_not_tokenized():
    model = scripted_model("1")
    [record] = structgen.extract(model, ["a" * 10_000_001], int)
    assert "exceeds the limit of 10,000,000" in record.error


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(("limit", "rows_done"), [(3, 4), (0.01, 11), (0.2, 50)])
def test_a_bad_run_stops_early_and_fails_again_until_it_is_mended(limit, rows_done, update):
    rows = [f"bad {number}" for number in range(1000)]
    for before_row in (None, pytest.fail):
        with pytest.raises(TooManyErrorsError, match=f"{rows_done} of {rows_done} rows have an error"):
            run(rows, "out.csv", before_row=before_row, max_errors=limit, update=update)
    assert not Path("out.csv").exists()
    assert (
        run(rows, "out.csv", max_errors=limit, update=True, redo="errors", model="a mended one").errors == 0
    )


def test_an_update_is_judged_by_its_own_rows_and_leaves_the_last_table():
    run([*FIRST, {"id": "old", "text": "bad 1"}], "out.csv")
    assert run([*SECOND, {"id": "old", "text": "bad 1"}], "out.csv", update=True, max_errors=0).errors == 1
    before = Path("out.csv").read_bytes()
    with pytest.raises(TooManyErrorsError, match="The last is: it is bad"):
        run([*SECOND, {"id": "x", "text": "bad 2"}], "out.csv", update=True, max_errors=0.05)
    assert Path("out.csv").read_bytes() == before


def test_a_redo_that_fails_again_does_not_fail_the_next_update():
    rows = ["bad 1", "bad 2", "fine 3"]
    run(rows, "out.csv")
    with pytest.raises(TooManyErrorsError):
        run(rows, "out.csv", redo="errors", max_errors=1)
    summary = run([*rows, "fine 4"], "out.csv", update=True, max_errors=1)
    assert (summary.rows, summary.errors, summary.generated) == (4, 2, 1)


@pytest.mark.parametrize("name", OUTPUTS)
def test_rows_without_a_key_count_against_the_limit_only_when_there_are_more_of_them(name):
    keyless = {"id": "", "text": "text 1"}
    options = {"update": True, "id_field": "id"}
    run([keyless, FIRST[0], keyless], name, **options)
    summary = run([FIRST[1], keyless, FIRST[0], keyless], name, max_errors=0, **options)
    assert (summary.errors, summary.generated, summary.removed) == (2, 1, 0)
    with pytest.raises(TooManyErrorsError, match="1 of 1 rows .* is empty"):
        run([FIRST[0], keyless, keyless, keyless], name, max_errors=0, **options)


def test_a_key_that_repeats_in_an_unusable_row_is_refused_too():
    with pytest.raises(structgen.UsageError, match="rows 1 and 2"):
        run([FIRST[0], FIRST[0] | {"text": ""}], "out.csv", update=True, id_field="id")


def test_a_folder_that_is_out_of_reach_keeps_its_records():
    for path in (Path("docs/a.txt"), Path("mount/deep/b.txt")):
        path.parent.mkdir(parents=True)
        path.write_text("text 1")
    Path("docs/share").symlink_to("../mount")
    run("docs", "out.csv", update=True)
    before = files_of(Path("out.csv"))
    Path("mount").rename("away")
    with pytest.raises(structgen.UsageError, match="records of files in share, but the link"):
        run("docs", "out.csv", update=True)
    assert files_of(Path("out.csv")) == before
    Path("docs/share").unlink()
    assert run("docs", "out.csv", update=True).removed == 1


def test_a_folder_of_an_earlier_release_is_not_read_another_way_in_silence():
    Path("docs").mkdir()
    for name in "ab":
        Path(f"docs/{name}.jsonl").write_text('{"text": "bad 1"}\n{"text": "text 2"}\n')
    run("docs", "out.jsonl", input=InputOptions(whole_files=True))
    log = Path("out.jsonl.structgen")
    log.write_text(log.read_text().replace('"version": 5', '"version": 4'))
    for options in ({"redo": "errors"}, {"redo": "errors"}, {}):
        assert run("docs", "out.jsonl", **options).rows == 2
    with pytest.raises(structgen.UsageError, match="(?s)would drop all.*--whole-files"):
        run("docs", "out.jsonl", update=True)
    assert run("docs", "out.jsonl", update=True, input=InputOptions(whole_files=True)).generated == 0


@pytest.mark.parametrize("name", OUTPUTS[:2])
def test_a_plain_run_does_not_pass_over_a_kept_field_that_has_changed(name):
    run(FIRST[:2], name, keep=["region"])
    with pytest.raises(structgen.UsageError, match="(?s)differs at row 2.*add --update"):
        run([FIRST[0], FIRST[1] | {"region": "S"}], name, keep=["region"])


def test_a_record_that_was_added_by_hand_is_not_dropped():
    run(FIRST[:2], "out.jsonl")
    with open("out.jsonl", "a") as file:
        print(json.dumps(records_in("out.jsonl")[0] | {"id": "mine"}), file=file)
    before = files_of(Path("out.jsonl"))
    with pytest.raises(structgen.UsageError, match="ends in records that its log lacks"):
        run(FIRST[:2], "out.jsonl", update=True)
    assert files_of(Path("out.jsonl")) == before


def test_an_update_keeps_the_permissions_of_its_output_and_writes_through_a_link():
    run(FIRST[:1], "out.csv")
    real = Path("out.csv").rename("real.csv")
    real.chmod(0o600)
    Path("out.csv").symlink_to(real)
    run(FIRST[:2], "out.csv", update=True)
    assert (real.stat().st_mode & 0o777, len(real.read_text().splitlines())) == (0o600, 3)


def test_a_redo_needs_an_earlier_output():
    with pytest.raises(structgen.UsageError, match="out.csv has no rows to do again"):
        run(FIRST, "out.csv", redo="errors")


def test_chance_seldom_stops_a_run_that_is_within_its_share():
    def is_stopped(seed):
        rng, summary = random.Random(seed), structgen.Summary()
        try:
            for summary.rows in range(1, 1001):
                summary.errors += rng.random() < 0.03
                ErrorLimit(0.05).check(summary, None, None)
        except TooManyErrorsError:
            return True
        return False

    assert sum(map(is_stopped, range(200))) <= 1


class Never(pydantic.BaseModel):
    n: int

    @pydantic.field_validator("n")
    @classmethod
    def _fails_on_seven(cls, n):
        assert n != 7
        return n


@pytest.mark.parametrize(
    ("texts", "flags", "status", "wanted"),
    [
        (["1", "7"], [], 0, {"complete": True, "rows": 2, "errors": 1, "generated": 2}),
        (["7", "7"], [], 1, {"complete": True, "errors": 2}),
        (["7", "7"], ["--max-errors", "10", "--update"], 1, {"complete": True, "errors": 2}),
        (["7", "7"], ["--max-errors", "100%"], 0, {"complete": True, "errors": 2}),
        (["7", "1"], ["--max-errors", "0"], 1, {"complete": False, "rows": 1}),
        (["1", "7"], ["--max-errors", "40%", "--update"], 1, {"complete": False, "errors": 1}),
        (["1", "7"], ["--max-errors", "0.5", "--update"], 0, {"version": 1, "removed": 0}),
    ],
)
def test_the_command_tells_a_scheduler_how_it_went(texts, flags, status, wanted, monkeypatch, capsys):
    Path("in.csv").write_text(
        "sku,region,text\n" + "".join(f"s{at},N,{text}\n" for at, text in enumerate(texts))
    )
    monkeypatch.setattr(
        structgen, "load", lambda *_, **__: scripted_model(lambda prompt: {f'{{"n": {prompt[-1]}}}': 1})
    )
    monkeypatch.setattr("structgen.cli.outputs._import_type", lambda name: Never)
    command = [
        "extract",
        "in.csv",
        "--type",
        "a:Never",
        "--out",
        "out.csv",
        "--json",
        "--id-field",
        "sku",
        "--keep",
        "region",
    ]
    assert main([*command, *flags]) == status
    assert json.loads(capsys.readouterr().out).items() >= wanted.items()
    if status == 0:
        with open("out.csv", newline="") as file:
            assert [(row["id"], row["region"]) for row in csv.DictReader(file)] == [("s0", "N"), ("s1", "N")]
