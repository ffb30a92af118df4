"""The public `StructuralTag` constraint. It reads both shapes of a tag, and leaves the rest to `compiler`."""

from __future__ import annotations

import json
from typing import Any

from structgen import _kernel
from structgen.compilers.base import Compiled, Constraint
from structgen.compilers.structural_tags.compiler import TagCompiler
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import ConstraintError, LimitError


class StructuralTag(Constraint):
    """The texts of one of XGrammar's structural tags, given as a dict, as JSON text or as its own object.

    It has the key "format" or, in the legacy shape, the keys "structures" and "triggers".
    """

    _kind = "structural_tag"

    def __init__(self, tag: Any) -> None:
        try:
            if hasattr(tag, "model_dump"):
                tag = tag.model_dump(by_alias=True)
            self._text = json.dumps(_in_the_current_shape(json.loads(tag) if isinstance(tag, str) else tag))
        except (ValueError, TypeError, RecursionError) as error:
            raise ConstraintError(f"the structural tag is not JSON: {error}") from None

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {"structural_tag": json.loads(self._text)}

    def _identity(self) -> object:
        return self._text

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        try:
            return Compiled(_kernel.Program(TagCompiler(token_bytes).whole(json.loads(self._text)["format"])))
        except RecursionError:
            raise LimitError(
                "the structural tag nests deeper than Python's recursion limit.\nFlatten it."
            ) from None

    def __repr__(self) -> str:
        return f"StructuralTag({self._text:.200})"


def _in_the_current_shape(tag: Any) -> dict[str, Any]:
    match tag:
        case {"format": dict() as given}:
            return {"format": given}
        case {"structures": list() as structures, "triggers": triggers}:
            tags = [
                {**item, "content": {"type": "json_schema", "json_schema": item.get("schema")}}
                if isinstance(item, dict)
                else item
                for item in structures
            ]
            at_least_one = tag.get("at_least_one", False)
            return {
                "format": {
                    "type": "triggered_tags",
                    "triggers": triggers,
                    "tags": tags,
                    "at_least_one": at_least_one,
                }
            }
    raise ConstraintError(
        f'a structural tag has the key "format", or the keys "structures" and "triggers", unlike {tag!r:.80}'
    )
