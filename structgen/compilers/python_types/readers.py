"""Walks parsed JSON and a core schema side by side, to find which parts of a type may read each value.

Those parts are the value's "readers". A value under a union can have several, because only validation decides
which branch gets it. `digits` and `overwrites` use this to act on single values of an output.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from structgen.compilers.python_types import core

RECORDS = {"model-fields", "typed-dict", "dataclass-args"}
ARRAYS = {"list", "deque", "generator", "tuple", "named-tuple", "arguments", *core.SETS}
SCALARS = {
    *("none", "bool", "int", "float", "decimal", "fraction", "complex", "literal", "enum"),
    *("str", "bytes", "uuid", "url", "date", "time", "datetime", "timedelta"),
}
_KNOWN = RECORDS | ARRAYS | SCALARS | core.MAPPINGS
# A schema of one of these types hands its input, unchanged, to the schema inside it.
_WRAPPERS = {"default", "nullable", "definitions", "custom-error", "function-after", "model", "dataclass"}
_ANY = {"type": "any"}


class Reader(NamedTuple):
    """A core schema that may get to read a value, and the settings of the model around it."""

    schema: Any
    config: Any


def _fields(record: Any) -> list[tuple[str, Any]]:
    """The name and schema of each field. A dataclass has them in a list, and other records in a dict."""
    listed = record["fields"]
    return list(listed.items()) if isinstance(listed, dict) else [(field["name"], field) for field in listed]


def _at(path: core.Path, schema: Any) -> Any:
    """A schema for a value that holds a field at a path. Its type, "path", is ours and not Pydantic's."""
    return {"type": "path", "path": path, "schema": schema} if path else schema


def _may_read(reader: Reader, value: dict[str, Any]) -> bool:
    """Whether a branch of a union may read this object.

    A record can't read it if a required field is missing, or if a `Literal` field has another tag.
    """
    if reader.schema["type"] not in RECORDS:
        return True
    for name, field in _fields(reader.schema):
        paths = core.paths_of(name, field, reader.config)
        found = [path for path in paths if path[0] in value]
        has_default = field["schema"]["type"] == "default"
        if not found and not has_default and field.get("required", True) and field.get("init", True):
            return False
        inner = field["schema"]["schema"] if has_default else field["schema"]
        if inner["type"] == "literal" and found and len(found[0]) == 1:
            tags = [getattr(tag, "value", tag) for tag in inner["expected"]]
            if isinstance(tag := value[str(found[0][0])], str) and tag not in tags:
                return False
    return True


def _member_schemas(reader: Reader, key: str) -> list[Any]:
    """The schemas that may read the value under one key of an object."""
    schema = reader.schema
    if schema["type"] in core.MAPPINGS:
        return [schema.get("values_schema", _ANY)]
    if schema["type"] not in RECORDS:
        return []
    found = [
        _at(path[1:], field["schema"])
        for name, field in _fields(schema)
        for path in core.paths_of(name, field, reader.config)
        if path[0] == key
    ]
    extra = schema.get("extra_behavior") or reader.config.get("extra_fields_behavior")
    return [schema.get("extras_schema", _ANY)] if not found and extra == "allow" else found


def _item_schemas(schema: Any, index: int) -> list[Any]:
    """The schemas that may read the item at one index of an array."""
    if schema["type"] in ("named-tuple", "arguments"):
        listed = schema.get("fields") or schema.get("arguments_schema", [])
        return [field["schema"] for field in listed[index : index + 1]]
    if schema["type"] == "tuple":
        variadic = schema.get("variadic_item_index")
        items: list[Any] = schema["items_schema"]
        return items[variadic:] if variadic is not None and index >= variadic else items[index : index + 1]
    return [schema.get("items_schema", _ANY)] if schema["type"] in ARRAYS else []


def _inner_schemas(reader: Reader, value: Any, step: Any) -> list[Any]:
    """The schemas that may read `value[step]`, if `reader` reads `value`."""
    schema = reader.schema
    if schema["type"] == "path":
        first, *rest = schema["path"]
        is_here = first == step or (isinstance(value, list) and first == step - len(value))
        return [_at(tuple(rest), schema["schema"])] if is_here else []
    if schema["type"] not in _KNOWN:  # An unknown reader may look at anything inside the value.
        return [_ANY]
    return _member_schemas(reader, step) if isinstance(value, dict) else _item_schemas(schema, step)


class ReaderFinder:
    """Finds the readers of the values in any output of one type."""

    def __init__(self, core_schema: Any) -> None:
        self._root = core_schema
        self.definitions = core.definitions_in(core_schema)

    def values(self, root: Any) -> Iterator[tuple[Any, list[Reader]]]:
        """Yields each value with its readers. Inner strings, integers, booleans and nulls are skipped."""
        pending = [(root, list(self._readers(self._root, {})))]
        while pending:
            value, readers = pending.pop()
            if isinstance(value, dict) and len(readers) > 1:
                readers = [reader for reader in readers if _may_read(reader, value)]
            yield value, readers
            if not isinstance(value, dict | list):
                continue
            children = value.items() if isinstance(value, dict) else enumerate(value)
            for step, inner in children:
                if not isinstance(inner, str | int | None):
                    # Several readers may lead to one schema, which is kept once.
                    found = {
                        id(one.schema): one
                        for reader in readers
                        for schema in _inner_schemas(reader, value, step)
                        for one in self._readers(schema, reader.config)
                    }
                    pending.append((inner, list(found.values())))

    def _handed_to(self, schema: Any) -> list[Any]:
        """The schemas to which a union or a wrapper hands its input. Any other schema has none."""
        kind = core.kind_of(schema)
        if kind in ("union", "tagged-union") and not callable(schema.get("discriminator")):
            return core.choices(schema)
        if kind == "definition-ref":
            return [self.definitions[schema["schema_ref"]]]
        if kind == "chain":
            return [schema["steps"][0]]
        if kind in ("lax-or-strict", "json-or-python", "call"):
            return [schema.get("lax_schema") or schema.get("json_schema") or schema["arguments_schema"]]
        if kind == "function-wrap" and core.is_from_pydantic(core.function_of(schema)):
            return [schema["schema"]]
        return [schema["schema"]] if kind in _WRAPPERS and not schema.get("custom_init") else []

    def _readers(self, schema: Any, config: Any) -> Iterator[Reader]:
        """The readers that a schema comes down to, once its unions, wrappers and references are opened."""
        config = schema.get("config", config)
        if not (inner := self._handed_to(schema)):
            yield Reader(schema, config)
        for part in inner:
            yield from self._readers(part, config)
