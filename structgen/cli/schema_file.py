"""Reads the JSON Schema that `--schema` names, from a file of JSON or YAML.

Both languages are read more strictly than their parsers would: an object may not give one key two values.
An error in the syntax is shown with its line and a caret.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from structgen.compilers.regex.parser import excerpt
from structgen.errors import ConstraintError, LimitError
from structgen.files import read_text

# With its aliases written out, a small YAML file can be exponentially large.
MAX_YAML_VALUES = 1_000_000

_MERGE_KEY = "<<"


def read_schema(name: str) -> Any:
    """The schema in a file, or in standard input if the name is "-"."""
    text = read_text(name)
    if not text.strip():
        raise ConstraintError(f"{name} is empty")
    parse = _from_json if _is_json(name, text) else _from_yaml
    try:
        schema = parse(name, text)
    except RecursionError:
        raise LimitError(f"{name} exceeds the limit on nesting, which is Python's recursion limit") from None
    except ConstraintError:
        raise
    except ValueError as error:
        raise ConstraintError(f"can't read {name}: {error}") from None
    if not isinstance(schema, dict | bool):
        raise ConstraintError(f"{name} must hold a JSON Schema, which is an object, not {schema!r:.60}")
    return schema


def _is_json(name: str, text: str) -> bool:
    """Tells JSON from YAML by the file's suffix or, if that names neither, by the first character."""
    suffix = Path(name).suffix.lower()
    if suffix in (".json", ".yaml", ".yml"):
        return suffix == ".json"
    return text.lstrip().startswith(("{", "["))


def _malformed(name: str, language: str, text: str, line: int, column: int, note: str) -> ConstraintError:
    """The error for bad syntax. Lines and columns count from 1."""
    lines = text.split("\n")
    shown = lines[line - 1] if line <= len(lines) else ""
    place = excerpt(shown, column - 1, column, note)
    return ConstraintError(f"{name} is not {language}, at line {line}, column {column}\n{place}")


def _without_repeats(name: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Makes an object of its members. A key may be repeated only with the same value."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        first_value = members.setdefault(key, value)
        # The test of identity is for NaN, which is not equal to itself.
        if first_value is not value and first_value != value:
            raise ConstraintError(f"{name} has the key {key!r} twice in one object, so one would be lost")
    return members


def _from_json(name: str, text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: _without_repeats(name, pairs))
    except json.JSONDecodeError as error:
        raise _malformed(name, "JSON", text, error.lineno, error.colno, error.msg) from None


def _from_yaml(name: str, text: str) -> Any:
    """PyYAML parses the syntax, and `yaml_scalars` gives the scalars their values.

    The parser of ruamel.yaml can't take PyYAML's place. It rejects `{enum:[a, b]}` and some block texts that
    start with a blank line, and it reads the key of `{const:}` as "const:".
    """
    import yaml  # Only a YAML file pays for the import.

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        raise _malformed(name, "YAML", text, line, column, str(error.problem)) from None
    except yaml.YAMLError as error:
        raise ConstraintError(f"{name} is not YAML: {error}") from None
    return None if root is None else _YamlToJson(name, text).value_of(root)


class _YamlToJson:
    """Turns the nodes of one YAML file into JSON data, with its aliases and merges written out.

    A library's loader won't do. It shares an alias's value, so no limit would see the true size, and it makes
    a number of a key such as `1`, where JSON's keys are always text.
    """

    def __init__(self, name: str, text: str) -> None:
        from structgen.cli.yaml_scalars import plain_value  # Only a YAML file pays for the import.

        self._plain_value = plain_value
        self._name = name
        self._text = text
        self._value_count = 0

    def value_of(self, node: Any, key: str | None = None) -> Any:
        """The data of a node. `key` is the nearest key above it."""
        self._value_count += 1
        if self._value_count > MAX_YAML_VALUES:
            raise LimitError(
                f"{self._name} exceeds the limit of {MAX_YAML_VALUES:,} values.\nUse $ref, not aliases."
            )
        if node.id == "mapping":
            return self._object_of(node)
        if node.id == "sequence":
            return [self.value_of(item, key) for item in node.value]
        # Quotes, a block or the tag `!!str` make a scalar text. Any other tag is ignored.
        if node.style or self._text.startswith("!!str", node.start_mark.index):
            return node.value
        # In `type: [string, null]`, the word is the name of a type.
        if key == "type" and node.value == "null":
            return "null"
        return self._plain_value(node.value)

    def _object_of(self, node: Any) -> dict[str, Any]:
        """A mapping's own keys win over those that it merges, and an earlier merge wins over a later one."""
        own_pairs, bases = [], []
        for key_node, value_node in node.value:
            key = str(key_node.value)
            value = self.value_of(value_node, key)
            if key != _MERGE_KEY:
                own_pairs.append((key, value))
            elif isinstance(value, list):
                bases.extend(value)
            else:
                bases.append(value)
        own = _without_repeats(self._name, own_pairs)
        merged: dict[str, Any] = {}
        for base in reversed(bases):
            if not isinstance(base, dict):
                raise ConstraintError(
                    f"{self._name} merges something that is no mapping, at line {node.start_mark.line + 1}"
                )
            merged.update(base)
        return merged | own
