"""The commands print only their result, and a mistake gets a short message."""

import json
import sys

import pytest
from support import SMALL_MODEL

import structgen
from structgen.cli.main import main

SCHEMA = {
    "type": "object",
    "properties": {"café": {"enum": ["é"]}},
    "required": ["café"],
    "additionalProperties": False,
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    (tmp_path / "shop.py").write_text(
        "from typing import Literal\nprint('noise')\nPair = tuple[Literal[1], None]\n"
    )
    (tmp_path / "words.gbnf").write_text('root ::= "a"{2}')
    (tmp_path / "broken.json").write_text('{\n "type": "object",\n}')
    (tmp_path / "twice.json").write_text('{"minimum": 1, "minimum": 2}')
    return lambda *arguments: (main(arguments), *capsys.readouterr())


@pytest.mark.parametrize(
    ("flags", "printed"),
    [
        (["--schema", "schema.json"], '{"café": "é"}'),
        (["--type", "shop:Pair"], "[1, null]"),
        (["--regex", "ab{2}"], "abb"),
        (["--grammar", "words.gbnf"], "aa"),
        (["--choice", "Paris", "--choice", "Oslo"], "Paris"),
    ],
)
def test_generate_prints_only_the_value(run, model, monkeypatch, flags, printed):
    # The command gets the model that was loaded once for all tests.
    monkeypatch.setattr(structgen, "load", {SMALL_MODEL: model}.get)
    assert run("generate", "The capital of France?", *flags, "--model", SMALL_MODEL)[:2] == (
        0,
        printed + "\n",
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--schema", "gone.json"], "can't read gone.json: No such file"),
        (["--schema", "broken.json"], "broken.json is not JSON, at line"),
        (["--schema", "twice.json"], "'minimum' twice"),
        (["--type", "shop:Gone"], "can't import shop:Gone"),
        (["--type", "shop"], "module:Name"),
        (["--regex", "(a"], "not closed"),
        (["--regex", "a", "--key-order", "any"], "--key-order goes only with"),
        (["--regex", "a", "--lexer", "longest"], "--lexer goes only with --grammar"),
        (["--grammar", "sql", "--lexer", "longest"], "Leave --lexer out"),
        (["--grammar", "words.gbnf", "--lexer", "longest"], "GBNF has no terminals"),
        (["--regex", "a", "--model", "./no/such/model"], "can't load the model './no/such/model'"),
    ],
)
def test_mistakes_get_a_short_message(run, flags, message):
    status, printed, errors = run("generate", "Hi", *flags)
    assert (status, printed) == (2, "")
    assert message in errors and len(errors.splitlines()) <= 4


def test_a_missing_extra_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    status, _, errors = run("generate", "Hi", "--regex", "a")
    assert status == 2 and 'pip install ".[transformers]"' in errors


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_check_reads_files_as_editors_save_them(run, tmp_path, encoding):
    for name, value in [("saved.json", SCHEMA), ("text.json", {"café": "é"})]:
        text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert run("check", "--schema", "saved.json", "--file", "text.json") == (0, "valid\n", "")


@pytest.mark.parametrize(
    ("flags", "statuses"), [([], [0, 0]), (["--lexer", "any"], [0, 0]), (["--lexer", "longest"], [0, 1])]
)
def test_the_longest_lexer_keeps_a_keyword_from_running_into_a_name(run, tmp_path, flags, statuses):
    (tmp_path / "query.lark").write_text('start: CNAME "FROM" CNAME\n%import common.CNAME\n%ignore " "')
    texts = ["name FROM users", "nameFROMusers"]
    assert [run("check", "--grammar", "query.lark", *flags, text)[0] for text in texts] == statuses


def test_check_explains_and_reports(run):
    status, printed, _ = run("check", "--schema", "schema.json", '{"café": "e"}')
    assert status == 1 and '"enum" fails at $.café' in printed
    status, printed, _ = run("check", "--schema", "schema.json")
    assert status == 0 and printed.startswith("enforced: 5\n")
