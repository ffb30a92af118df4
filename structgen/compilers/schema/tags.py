"""Tells alternatives apart by their tags. A tag is a key whose values a "const" or an "enum" lists.

Most alternatives of a union differ in a tag, such as `"kind": {"const": "cat"}`. Reading a tag is far cheaper
than reducing its term to shapes, so tags are used to rule out most pairs of alternatives before their
intersections and comparisons multiply.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from structgen.compilers.schema.documents import Node
from structgen.compilers.schema.shapes import FALSE, Boolean, Number, Object, Shape, String, Term


def find_rivals(branches: Sequence[Sequence[Shape]]) -> Iterator[tuple[Shape, list[int]]]:
    """Each shape of each branch of a "oneOf", with the indexes of the other branches that it may overlap.

    Two shapes can't overlap if their kinds differ, or if both have tag values and share none.
    """
    objects = [shape for branch in branches for shape in branch if isinstance(shape, Object)]
    keys = objects[0].required if objects else ()

    def count_values(key: str) -> int:
        return len({tag for shape in objects for tag in _tags(shape, key)})

    # The key with the most different values tells the most objects apart.
    tag_key = max(keys, key=count_values, default="")
    tagged = [(i, shape, _tags(shape, tag_key)) for i, branch in enumerate(branches) for shape in branch]
    # These tables hold the indexes of branches: by kind, by kind for shapes with no tag, and by kind and tag.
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
    """The only values that a scalar, or an object's required key, can have, or none if that is unknown."""
    if isinstance(shape, Boolean | Number | String):
        return list(shape.values or ())
    if isinstance(shape, Object) and key in shape.required:
        return list(tag_values(shape.properties.get(key, ())) or ())
    return ()


def tag_values(term: Term) -> set[object] | None:
    """A set of scalars that includes every value that a term allows, or None if the term lists none."""
    values: set[object] | None = None
    for node in term:
        if not isinstance(node, Node) or not isinstance(node.schema, dict):
            continue
        if "const" not in node.schema and "enum" not in node.schema:
            continue
        # The schema's draft may ignore either keyword.
        keywords = node.keywords()
        if "const" in keywords:
            listed = [node.schema["const"]]
        elif "enum" in keywords:
            listed = node.schema["enum"]
        else:
            continue
        if isinstance(listed, list) and not any(isinstance(value, list | dict) for value in listed):
            values = set(listed) if values is None else values.intersection(listed)
    return values


def tags_clash(shape: Shape) -> bool:
    """Whether an object requires a key that is forbidden, or whose lists of values have nothing in common."""
    terms = [shape.properties.get(key, ()) for key in shape.required] if isinstance(shape, Object) else ()
    return any(FALSE in term or (len(term) > 1 and tag_values(term) == set()) for term in terms)
