"""Tells the user which of a schema's keywords constrain its outputs, and which have no effect on them."""

from __future__ import annotations

from collections.abc import Iterator

from structgen.compilers.schema import drafts, formats, openapi
from structgen.compilers.schema.context import Keyword
from structgen.compilers.schema.documents import Documents, Node, subschemas
from structgen.errors import ConstraintError

# These keywords only organize a schema or set an option, so the report leaves them out.
_STRUCTURE = drafts.DEFINITIONS | {"$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor"}
_STRUCTURE |= {drafts.DISTINCT_KEYS, drafts.QUOTE_BOUNDS}
# These keywords are meant as annotations, so the report gives no reason for them.
_DESCRIPTIVE = frozenset(
    {"title", "description", "default", "examples", "$comment", "deprecated", "readOnly", "writeOnly"}
    | {"contentEncoding", "contentMediaType", "contentSchema"}
)
# Each key is a keyword that has no effect unless the other one stands beside it.
_NEEDS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}


def classify(documents: Documents) -> tuple[list[Keyword], list[Keyword]]:
    """The keywords that constrain, and the annotations, in each subschema that the root uses."""
    constraints, annotations = [], []
    for node in _reachable(documents):
        keywords, path = node.keywords(), node.path
        for name in node.schema:
            if name in _STRUCTURE or name == node.resource.draft.id_keyword:
                continue
            reason = _why_inert(node, name, keywords)
            if reason is None:
                constraints.append(Keyword(path, name))
            else:
                annotations.append(Keyword(path, name, reason))
    return constraints, annotations


def ignored_nullable(documents: Documents) -> str | None:
    """A warning about the first `"nullable": true` that has no effect, if there is one."""
    for node in _reachable(documents):
        # This check comes first because `node.path` costs a walk to the root.
        if "nullable" not in node.schema:
            continue
        if warning := openapi.warning_for(node.schema, node.path, node.resource.draft is drafts.OPENAPI):
            return warning
    return None


def _why_inert(node: Node, name: str, keywords: frozenset[str]) -> str | None:
    """Why a keyword constrains nothing, or None if it does constrain. The reason may be empty."""
    value = node.schema[name]
    if name in _DESCRIPTIVE:
        return ""
    if name == "nullable":
        return None if name in keywords else 'it needs dialect="openapi-3.0"'
    if name not in drafts.DEFAULT.keywords:
        return "it is not a standard keyword"
    if name not in node.resource.draft.keywords:
        return "the schema's draft has no such keyword"
    if name not in keywords:
        return 'the schema\'s draft ignores what stands beside "$ref"'
    if name == "format" and not (isinstance(value, str) and value in formats.NAMES):
        return f"{value!r} is not a standard format"
    if name in _NEEDS and _NEEDS[name] not in keywords:
        return f'there is no "{_NEEDS[name]}"'
    if name == "additionalItems" and not isinstance(node.schema.get("items"), list):
        return '"items" is not a list'
    return None


def _reachable(documents: Documents) -> Iterator[Node]:
    """Each subschema that the root uses, directly or through references, once and depth first."""
    pending, seen = [documents.root], set()
    while pending:
        node = pending.pop()
        if not isinstance(node.schema, dict) or id(node.schema) in seen:
            continue
        seen.add(id(node.schema))
        yield node
        keywords = node.keywords()
        inner = [
            documents.child(node, schema, segments)
            for schema, segments in subschemas(node.schema)
            if segments[0] in keywords
        ]
        for keyword in sorted(keywords & drafts.REFERENCES):
            try:
                inner.append(documents.resolve(node, keyword))
            except ConstraintError:
                # A broken reference is skipped. If an output could reach it, the compile would report it.
                continue
        pending += reversed(inner)
