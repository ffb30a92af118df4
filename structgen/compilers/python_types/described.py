"""Generates the JSON Schema that a model is shown in its prompt.

It is Pydantic's own schema, except that each field stands where validation reads it. `generator` extends
these classes to make the stricter schema that the mask enforces.
"""

from __future__ import annotations

import enum
import json
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from structgen.compilers.python_types import core, fields, numbers
from structgen.compilers.python_types.keywords import Schema


def as_json_data(schema: Schema) -> Schema:
    """A copy of the schema that holds only JSON values. Pydantic may leave a bound in it as a `Decimal`."""

    def plain(value: Any) -> Any:
        return float(value) if isinstance(value, Decimal | Fraction) else str(value)

    data: Schema = json.loads(json.dumps(schema, default=plain))
    return data


class QuietGenerator(GenerateJsonSchema):
    """Pydantic's generator, without its warnings about what a schema leaves out."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012


class Describer(QuietGenerator):
    """Generates the schema that a model is shown.

    This schema names formats, such as "date-time", where the mask's schema has long regexes. The public
    methods override Pydantic's, which calls `<type>_schema` for each type of core schema.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # These are the settings of the model around the schema that is being generated.
        self._core_config: Any = {}
        self._core_definitions: dict[str, Any] = {}

    @property
    def mode(self) -> JsonSchemaMode:
        """An output is always validated, so `json_schema_mode_override` is ignored."""
        return "validation"

    def definitions_schema(self, schema: Any) -> Schema:
        """Records the shared types, such as type aliases, and the settings that apply to them.

        Pydantic validates a shared type by the settings of the outermost model.
        """
        self._core_definitions |= {definition["ref"]: definition for definition in schema["definitions"]}
        root = core.innermost(schema["schema"])
        root = core.innermost(self._core_definitions.get(root.get("schema_ref"), root))
        self._core_config = root.get("config", self._core_config)
        return super().definitions_schema(schema)

    def generate_inner(self, schema: Any) -> Schema:
        """Generates one part of the type, with `_core_config` set to the settings that apply to it."""
        outer = self._core_config
        self._core_config = schema.get("config", outer)
        try:
            return super().generate_inner(schema)
        finally:
            self._core_config = outer

    def enum_schema(self, schema: Any) -> Schema:
        """A `Flag` allows the combinations of its members, which Pydantic's schema leaves out."""
        result = super().enum_schema(schema)
        if issubclass(schema["cls"], enum.Flag):
            result.pop("enum", None)
            result.pop("const", None)
            result |= numbers.flags(schema["cls"])
        return result

    def _offered(self, paths: list[core.Path]) -> list[core.Path]:
        """The paths at which a field may be written. A model is shown one: a plain key, if there is any."""
        return [next((path for path in paths if len(path) == 1), paths[0])]

    def _named_required_fields_schema(self, named_required_fields: Sequence[Any]) -> Schema:
        """The schema of an object's fields. Pydantic generates each field, and `fields` places them."""
        found = []
        for name, is_required, field in named_required_fields:
            if field.get("init") is False:  # A dataclass sets this field itself.
                continue
            paths = self._offered(core.paths_of(name, field, self._core_config))
            title = next((str(path[0]) for path in paths if len(path) == 1), name)
            unaliased = {key: value for key, value in field.items() if key != "validation_alias"}
            entry: Any = (title, is_required, unaliased)
            if properties := super()._named_required_fields_schema([entry])["properties"]:
                found.append(fields.Field(paths, properties[title], is_required))
            elif is_required:
                raise TypeError(f"the required field {name!r} is skipped in its schema")
        return fields.record(found)
