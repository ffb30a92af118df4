"""The settings of a run, which a later run must share if it is to go on from that one."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol

from structgen.compilers.base import Constraint
from structgen.compilers.fingerprint import fingerprint, value_shape
from structgen.extraction.run_files import digest
from structgen.guides.guide import OWN_ENGINE, Guide
from structgen.guides.interface import as_json, constraint_of, engine_of

# Each setting's name is also what messages call it.
SCHEMA, MODEL, INSTRUCTION, OPTIONS = "schema", "model", "instruction", "set of options"
INPUT, KEPT, KEY = "input", "set of kept fields", "id field"
# A redo writes a new log, but reads its input by the rules of the old one. This has that log's version.
READING = "reading rules"


class ValueShape(Protocol):
    """What the stored values of one Python type look like."""

    def fits(self, value: Any) -> bool: ...

    def may_have_keys(self, keys: Collection[str]) -> bool: ...


class Format1Schema(NamedTuple):
    """How to recognize this run's schema in a log of format 1.

    Format 1 took a Python type's digest from the mask's schema, which changes as the masks improve. Such a
    log holds `digest`, unless a release with another mask for the same type wrote it. In that case the
    stored values have to vouch for the type, and `shape()` says what they must look like. It returns None
    if the type's mask can't have changed.
    """

    digest: str
    shape: Callable[[], ValueShape | None]


def schema_digests(output: Constraint | Guide) -> tuple[str, Format1Schema]:
    """What identifies the output in a new log, and in a log of format 1."""
    constraint = constraint_of(output) if isinstance(output, Guide) else output
    engine = engine_of(output) if isinstance(output, Guide) else OWN_ENGINE
    current = digest([fingerprint(constraint), engine])
    return current, Format1Schema(digest(as_json(output)), lambda: value_shape(constraint))


def compare(
    header: Any, settings: dict[str, Any], format_1: Format1Schema
) -> tuple[str | None, ValueShape | None]:
    """The name of a setting in which a log differs, if there is one.

    The second result is the shape that the stored values must have, if the digest can't vouch for the schema.
    """
    stored = header["settings"]
    expected = json.loads(json.dumps(settings))  # The stored settings have been through JSON too.
    shape = None
    if header["version"] == 1:
        expected[SCHEMA] = format_1.digest
        if stored.get(SCHEMA) != format_1.digest and (shape := format_1.shape()):
            del expected[SCHEMA]
    return next((name for name, value in expected.items() if stored.get(name) != value), None), shape


def for_a_record(model_name: str, options: dict[str, str]) -> dict[str, str]:
    """The model and the options, as a record names them."""
    return {"model": model_name, **dict(sorted(options.items()))}
