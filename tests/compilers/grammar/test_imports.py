import json
import pickle

import lark
import pytest
from support import judge

import structgen
from structgen import Grammar
from structgen.compilers.base import from_data

MAIN = 'start: list\n%import .parts.lists (list, item)\n%extend item: "x"\n%ignore " "'
FILES = {
    "main.lark": MAIN,
    "parts/lists.lark": 'list: "[" item* "]"\nitem: list | NUMBER\n'
    '%import .numbers.WHOLE -> NUMBER\n%ignore "-"',
    "parts/numbers.lark": "WHOLE: DIGIT DIGIT\n%import common.DIGIT",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "parts").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_files_beside_a_grammar_are_read_once_and_travel_with_it(folder):
    grammar, theirs = (
        Grammar.from_file("main.lark", lexer="longest"),
        lark.Lark.open("main.lark", parser="lalr"),
    )
    (folder / "parts/numbers.lark").unlink()
    assert theirs.parse("[12 [x]]")
    sent = from_data(json.loads(structgen.vllm_args(grammar)["structgen"]))
    for copy in (grammar, pickle.loads(pickle.dumps(grammar)), sent):
        assert [*map(judge(copy), ["[12 [x]]", "[1]", "[12-]"])] == [True, False, False]
    with pytest.raises(structgen.UsageError, match="can't read parts/numbers.lark"):
        Grammar.from_file("main.lark")


def test_a_grammar_from_a_text_opens_no_file(folder):
    with pytest.raises(structgen.UnsupportedError, match="for Grammar.from_file"):
        structgen.check(Grammar(MAIN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("WHOLE: MISSING", "in parts/numbers.lark, at line 1, column 8\n.*\n.*MISSING is not defined"),
        ("WHOLE: NUMBER\n%import .lists.NUMBER", "in a circle"),
    ],
)
def test_an_error_names_the_imported_file(folder, text, message):
    (folder / "parts/numbers.lark").write_text(text)
    with pytest.raises(structgen.ConstraintError, match=message):
        structgen.check(Grammar.from_file("main.lark"))


@pytest.mark.parametrize("lexer", ["any", "longest"])
def test_lark_s_own_grammar_of_python(lexer):
    accepts = judge(Grammar('start: test\n%import python.test\n%ignore " "', lexer=lexer))
    valid = ["f(x, *y)[0] + 0x1F if not z else {1: r'a\\'b'}", "lambda a, b=1.5: [c for c in a]"]
    assert [*filter(accepts, [*valid, "01", "f(", "'a'b'"])] == valid
