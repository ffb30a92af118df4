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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("type: object\n  required: [a", "line 2, column 11"),
        ("a: 1\na: 2", "twice"),
        ("- a", "must hold a JSON Schema"),
        ("a: &a [*a]", "nesting"),
        (
            "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "limit of",
        ),
    ],
    ids=["syntax", "a key twice", "a list", "a cycle", "aliases that double"],
)
def test_bad_yaml_names_the_cause(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(structgen.StructgenError, match=message):
        read_schema(str(tmp_path / "a.yaml"))
