"""Looks up what a schema says about the value at a path, such as the keys that it may have.

It follows every alternative, so it may report more than applies to one value, but never less.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from structgen.compilers.schema.documents import Documents, Node, subschemas

# The subschemas under these keywords describe the same value as their parent.
_IN_PLACE = {"allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas", "dependencies"}
_OTHER_MEMBERS = {"additionalProperties", "patternProperties", "unevaluatedProperties"}
_ITEMS = {"items", "prefixItems", "additionalItems", "unevaluatedItems"}
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")

Path = Sequence[str | int]


class Outline:
    """One schema's subschemas, by the paths of the values that they describe."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._nodes: dict[tuple[str | int, ...], list[Node]] = {(): self._in_place([documents.root])}

    def _children(self, node: Node) -> Iterator[tuple[Node, tuple[str | int, ...]]]:
        for schema, steps in subschemas(node.schema):
            yield self._documents.child(node, schema, steps), steps

    def _in_place(self, nodes: list[Node]) -> list[Node]:
        found: dict[Node, None] = {}
        while nodes:
            node = nodes.pop(0)
            if node not in found and isinstance(node.schema, dict):
                found[node] = None
                nodes += [
                    self._documents.resolve(node, name) for name in _REFERENCES if name in node.keywords()
                ]
                nodes += [child for child, steps in self._children(node) if steps[0] in _IN_PLACE]
        return list(found)

    def at(self, path: Path) -> list[dict[str, Any]]:
        """The subschemas that may describe the value."""
        return [node.schema for node in self._nodes_at(tuple(path))]

    def _nodes_at(self, path: tuple[str | int, ...]) -> list[Node]:
        if path not in self._nodes:
            parents = self._nodes_at(path[:-1])
            children = [pair for node in parents for pair in self._children(node)]
            matching = [child for child, steps in children if _may_describe(steps, path[-1])]
            self._nodes[path] = self._in_place(matching)
        return self._nodes[path]

    def keys(self, path: Path) -> list[str]:
        """The keys that the object is declared to have."""
        return list(dict.fromkeys(key for schema in self.at(path) for key in schema.get("properties", ())))

    def optional_keys(self, path: Path) -> list[str]:
        """The declared keys that no alternative requires."""
        lists = [schema.get("required") for schema in self.at(path)]
        required = {key for keys in lists if isinstance(keys, list) for key in keys}
        return [key for key in self.keys(path) if key not in required]

    def is_map(self, path: Path) -> bool:
        """Whether the object is meant to have keys that are not declared."""
        rules = [schema.get(keyword) for schema in self.at(path) for keyword in _OTHER_MEMBERS]
        return any(rule not in (None, False) for rule in rules) or not self.keys(path)

    def is_open(self, path: Path) -> bool:
        """Whether the object may have keys that are not declared."""
        return not any(schema.get(keyword) is False for schema in self.at(path) for keyword in _OTHER_MEMBERS)

    def has_alternatives(self, path: Path) -> bool:
        """Whether the value could have been of another shape."""
        return any(
            schema.keys() & {"anyOf", "oneOf", "enum", "nullable"} or isinstance(schema.get("type"), list)
            for schema in self.at(path)
        )

    def is_constant(self, path: Path) -> bool:
        """Whether the schema allows one value only."""
        lists = [[schema["const"]] if "const" in schema else schema.get("enum") for schema in self.at(path)]
        listed = {repr(value) for values in lists if values for value in values}
        return len(listed) == 1 and not any(schema.keys() & {"anyOf", "oneOf"} for schema in self.at(path))

    def is_upper_bound(self, path: Path, measure: str, size: int) -> bool:
        """Whether this size is the value's "maxLength" or "maxItems", and it could have been smaller."""
        return any(
            schema.get(f"max{measure}") == size != schema.get(f"min{measure}") for schema in self.at(path)
        )


def _may_describe(steps: tuple[str | int, ...], step: str | int) -> bool:
    """Whether the subschema at these steps may describe the member or the item at `step`."""
    if isinstance(step, int):
        return steps[0] in _ITEMS and steps[1:] in ((), (step,))
    return steps == ("properties", step) or steps[0] in _OTHER_MEMBERS
