"""Reads a schema from a file of JSON or YAML."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from structgen.compilers.regex.parser import excerpt
from structgen.errors import ConstraintError, LimitError
from structgen.files import read_text

# With its aliases written out, a small YAML file can be exponentially large.
MAX_YAML_VALUES = 1_000_000

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]*)(?P<fraction>\.[0-9]*)?|(?P<bare>\.[0-9]+))(?P<power>[eE][-+]?[0-9]+)?"
)


def read_schema(name: str) -> Any:
    text = read_text(name)
    suffix = Path(name).suffix.lower()
    is_json = suffix == ".json" or (suffix not in (".yaml", ".yml") and text.lstrip()[:1] in "{[")
    try:
        schema = (_from_json if is_json else _from_yaml)(name, text)
    except RecursionError:
        raise LimitError(f"{name} passes the limit on nesting, which is Python's recursion limit") from None
    except ConstraintError:
        raise
    except ValueError as error:
        raise ConstraintError(f"can't read {name}: {error}") from None
    if not isinstance(schema, dict | bool):
        raise ConstraintError(f"{name} must hold a JSON Schema, which is an object, not {schema!r:.60}")
    return schema


def _malformed(name: str, language: str, text: str, line: int, column: int, note: str) -> ConstraintError:
    shown = [*text.split("\n"), ""][line - 1]
    place = excerpt(shown, column - 1, column, note)
    return ConstraintError(f"{name} is not {language}, at line {line}, column {column}\n{place}")


def _without_repeats(name: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) not in (value,):  # which, unlike ==, takes NaN for itself
            raise ConstraintError(f"{name} has the key {key!r} twice in one object, so one would be lost")
    return members


def _from_json(name: str, text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: _without_repeats(name, pairs))
    except json.JSONDecodeError as error:
        raise _malformed(name, "JSON", text, error.lineno, error.colno, error.msg) from None


def _scalar(word: str) -> Any:
    """As in YAML 1.2. PyYAML would make false of `no`, a date of `2024-01-01` and text of `1e3`."""
    if word.lower() in _WORDS and word in (word.lower(), word.upper(), word.title()):
        return _WORDS[word.lower()]
    if number := _NUMBER.fullmatch(word):
        return float(word) if any(number.groups()) else int(word)
    return word


def _from_yaml(name: str, text: str) -> Any:
    import yaml

    left = MAX_YAML_VALUES

    def value_of(node: Any, key: str | None = None) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise LimitError(
                f"{name} passes the limit of {MAX_YAML_VALUES:,} values.\nUse $ref, not aliases."
            )
        if isinstance(node, yaml.ScalarNode):
            is_text = node.style or text.startswith("!!str", node.start_mark.index)
            is_name = (key, node.value) == ("type", "null")  # as in `type: [string, null]`
            return node.value if is_text or is_name else _scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [value_of(item, key) for item in node.value]
        pairs = [(str(key.value), value_of(item, str(key.value))) for key, item in node.value]
        own = _without_repeats(name, [pair for pair in pairs if pair[0] != "<<"])
        bases = [
            b for key, found in pairs if key == "<<" for b in (found if isinstance(found, list) else [found])
        ]
        if not all(isinstance(base, dict) for base in bases):
            raise ConstraintError(
                f"{name} merges something that is no mapping, at line {node.start_mark.line + 1}"
            )
        return {key: value for base in reversed(bases) for key, value in base.items()} | own

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line, column = (error.problem_mark.line, error.problem_mark.column) if error.problem_mark else (0, 0)
        raise _malformed(name, "YAML", text, line + 1, column + 1, str(error.problem)) from None
    except yaml.YAMLError as error:
        raise ConstraintError(f"{name} is not YAML: {error}") from None
    return None if root is None else value_of(root)
