"""A schema in JSON or YAML means what its author meant, or the error names the cause."""

import pytest

import structgen
from structgen.cli.schema_file import read_schema

YAML = """
base: &base {type: [string, null], maxLength: 1e1}
properties:
  on: {enum: [no, 2024-01-01, 007, "1", !!str 2, 1.5, -3, True, ~, é]}
  1:
    <<: *base
    maxLength: 3
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["a.yaml", "a.YML", "a"])
def test_yaml_means_what_it_says(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(YAML.replace("\n", "\r\n").encode(encoding))
    assert read_schema(str(tmp_path / name)) == {
        "base": {"type": ["string", "null"], "maxLength": 10},
        "properties": {
            "on": {"enum": ["no", "2024-01-01", "007", "1", "2", 1.5, -3, True, None, "é"]},
            "1": {"type": ["string", "null"], "maxLength": 3},
        },
    }


def read_yaml(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    return read_schema(str(tmp_path / "a.yaml"))


@pytest.mark.parametrize(
    "word",
    [
        "no",
        "On",
        "tRue",
        "2024-01-01",
        "1:30",
        "007",
        "00.5",
        "0x1F",
        "0o7",
        "0b1",
        "2024_01",
        ".inf",
        ".NaN",
        "=",
        ".",
    ],
)
def test_a_word_that_only_looks_like_another_type_stays_text(tmp_path, word):
    assert read_yaml(tmp_path, f"const: {word}") == {"const": word}


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("0", 0),
        ("+12", 12),
        ("1.", 1.0),
        ("1e3", 1e3),
        (".5e3", 500.0),
        ("-.5E-1", -0.05),
        ("FALSE", False),
        ("", None),
    ],
)
def test_scalars_have_the_types_of_yaml_1_2(tmp_path, word, value):
    found = read_yaml(tmp_path, f"%YAML 1.1\n---\nconst: {word}")["const"]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "schema"),
    [
        ("{enum:[a, b]}", {"enum": ["a", "b"]}),
        ("{const:}", {"const": None}),
        ("title: |\n \n   Order\n", {"title": "\nOrder\n"}),
    ],
)
def test_syntax_that_the_parser_of_ruamel_gets_wrong(tmp_path, text, schema):
    assert read_yaml(tmp_path, text) == schema


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("type: object\n  required: [a", "line 2, column 11"),
        ("a: 1\na: 2", "twice"),
        ("\n", "is empty"),
        ("- a", "must hold a JSON Schema"),
        ("a: &a [*a]", "nesting"),
        (
            "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "limit of",
        ),
    ],
    ids=["syntax", "a key twice", "nothing", "a list", "a cycle", "aliases that double"],
)
def test_bad_yaml_names_the_cause(tmp_path, text, message):
    with pytest.raises(structgen.StructgenError, match=message):
        read_yaml(tmp_path, text)
