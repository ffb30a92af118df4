"""Which branches of a "oneOf" may overlap. Most are told apart by their type or by a constant, and
an index of those keeps a thousand tagged branches from costing a million comparisons."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from structgen.compilers.schema.documents import Node
from structgen.compilers.schema.shapes import Boolean, Number, Object, Shape, String


def find_rivals(branches: Sequence[Sequence[Shape]]) -> Iterator[tuple[Shape, list[int]]]:
    """Each shape of each branch, with the other branches that it is not plainly apart from."""
    objects = [shape for branch in branches for shape in branch if isinstance(shape, Object)]
    keys = objects[0].required if objects else ()
    tag_key = max(keys, key=lambda key: len({t for o in objects for t in _tags(o, key)}), default="")
    tagged = [(i, shape, _tags(shape, tag_key)) for i, branch in enumerate(branches) for shape in branch]
    of_kind: dict[str, set[int]] = defaultdict(set)
    untagged: dict[str, set[int]] = defaultdict(set)
    with_tag: dict[object, set[int]] = defaultdict(set)
    for index, shape, tags in tagged:
        of_kind[shape.kind].add(index)
        if not tags:
            untagged[shape.kind].add(index)
        for tag in tags:
            with_tag[shape.kind, tag].add(index)
    for index, shape, tags in tagged:
        sharing = [with_tag[shape.kind, tag] for tag in tags]
        rivals = untagged[shape.kind].union(*sharing) if tags else of_kind[shape.kind]
        yield shape, sorted(rivals - {index})


def _tags(shape: Shape, key: str) -> Sequence[object]:
    """The only values that a scalar, or an object's required key, can have. Empty if unknown."""
    if isinstance(shape, Boolean | Number | String):
        return list(shape.values or ())
    if isinstance(shape, Object) and key in shape.required:
        for node in shape.properties.get(key, ()):
            keywords = node.keywords() if isinstance(node, Node) and isinstance(node.schema, dict) else ()
            if isinstance(node, Node) and ("const" in keywords or "enum" in keywords):
                tags = [node.schema["const"]] if "const" in keywords else node.schema["enum"]
                if isinstance(tags, list) and not any(isinstance(tag, list | dict) for tag in tags):
                    return tags
    return ()
