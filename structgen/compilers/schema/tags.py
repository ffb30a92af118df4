"""Tags: keys whose values are fixed by "const" or "enum". Most alternatives differ in one, and reading
them is far cheaper than reducing the values, so they keep products and comparisons from multiplying."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from structgen.compilers.schema.documents import Node
from structgen.compilers.schema.shapes import FALSE, Boolean, Number, Object, Shape, String, Term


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
        return list(tag_values(shape.properties.get(key, ())) or ())
    return ()


def tag_values(term: Term) -> set[object] | None:
    """Scalars that include all that the term allows, if it lists them."""
    values: set[object] | None = None
    for node in term:
        if (
            isinstance(node, Node)
            and isinstance(node.schema, dict)
            and node.schema.keys() & {"const", "enum"}
        ):
            keywords = node.keywords()
            listed = (
                [node.schema["const"]] if "const" in keywords else "enum" in keywords and node.schema["enum"]
            )
            if isinstance(listed, list) and not any(isinstance(value, list | dict) for value in listed):
                values = set(listed) if values is None else values.intersection(listed)
    return values


def tags_clash(shape: Shape) -> bool:
    """Whether an object needs a key that its tags leave no value for."""
    terms = [shape.properties.get(key, ()) for key in shape.required] if isinstance(shape, Object) else ()
    return any(FALSE in term or (len(term) > 1 and tag_values(term) == set()) for term in terms)
