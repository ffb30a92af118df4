"""Locates the subschemas of a schema, and resolves the references between them. Nothing is ever fetched.

The `referencing` package is not used for this, because a typical compile should take under a millisecond.
Here the common "#/..." reference is a plain walk, and a document is searched for identifiers and anchors only
when a reference needs one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from structgen.compilers.json_cursor import steps_of
from structgen.compilers.schema import drafts
from structgen.compilers.schema.drafts import Draft
from structgen.compilers.schema.source import Source
from structgen.errors import ConstraintError, UnsupportedError

_REF_ALONE = frozenset({"$ref"})


class Resource:
    """A schema with a base URI of its own: a whole document, or a subschema that has an "$id" keyword.

    `name` is the URI as the schema gives it, which may be relative to that of the `outer` resource.
    """

    __slots__ = ("anchors", "draft", "dynamic_anchors", "name", "outer", "root")
    root: Node

    def __init__(self, name: str, outer: Resource | None, draft: Draft) -> None:
        self.name, self.outer, self.draft = name, outer, draft
        self.anchors: dict[str, Node] = {}
        self.dynamic_anchors: dict[str, Node] = {}

    @property
    def uri(self) -> str:
        return _join(self.outer.uri if self.outer else "", self.name)[0]


class Node:
    """A subschema together with its place in a document. Nodes are compared by identity.

    `segments` are the keys and indexes that lead from `parent` to the subschema. For the root of a document,
    they hold the document's URI. `scope` lists the resources with dynamic anchors that were entered on the
    way here, the outermost first, which decides where a dynamic reference leads.
    """

    __slots__ = ("parent", "resource", "schema", "scope", "segments")

    def __init__(
        self,
        schema: Any,
        resource: Resource,
        parent: Node | None = None,
        segments: tuple[str | int, ...] = (),
        scope: tuple[Resource, ...] = (),
    ) -> None:
        self.schema, self.resource, self.parent = schema, resource, parent
        self.segments, self.scope = segments, scope

    @property
    def path(self) -> str:
        """The place as a URI with a JSON Pointer, such as "#/properties/name". This walks up to the root."""
        segments: list[str | int] = []
        node = self
        while node.parent:
            segments += reversed(node.segments)
            node = node.parent
        escaped = (str(segment).replace("~", "~0").replace("/", "~1") for segment in reversed(segments))
        return "".join(map(str, node.segments)) + "#" + "".join("/" + segment for segment in escaped)

    def keywords(self) -> frozenset[str]:
        """The subschema's keywords that constrain a value under its draft."""
        draft = self.resource.draft
        if draft.ref_hides_siblings and "$ref" in self.schema:
            return _REF_ALONE
        return draft.keywords.intersection(self.schema)

    def malformed(self, keyword: str, wanted: str) -> ConstraintError:
        """The error for a keyword whose value is not what `wanted` describes."""
        found = repr(self.schema[keyword])
        found = found if len(found) < 80 else found[:77] + "..."
        return ConstraintError(f'"{keyword}" at {self.path} must be {wanted}, not {found}')


def _join(base: str, reference: str) -> tuple[str, str]:
    """Resolves a reference against a base URI, and returns the absolute URI and the fragment.

    `urljoin` does not resolve against schemes such as "urn", so the base is given to it as an "http" URI.
    """
    if not base and "#" not in reference:
        return reference, ""
    try:
        address, fragment = urldefrag(reference)
        scheme = urlsplit(base).scheme
        if not address:
            return base, fragment
        if scheme and not urlsplit(address).scheme:
            return scheme + urljoin("http" + base[len(scheme) :], address)[4:], fragment
        return urljoin(base, address), fragment
    except ValueError as error:
        raise ConstraintError(f"{reference!r} is not a URI reference: {error}") from None


def subschemas(schema: dict[str, Any]) -> Iterator[tuple[Any, tuple[str | int, ...]]]:
    """The schemas directly inside a schema, each with the path segments to it. Booleans are skipped."""
    for keyword, value in schema.items():
        found: list[tuple[Any, tuple[str | int, ...]]] = []
        if keyword in drafts.NAMES_SCHEMAS and isinstance(value, dict):
            found = [(item, (keyword, name)) for name, item in value.items()]
        elif keyword in drafts.HOLDS_SCHEMAS:
            found = [(value, (keyword,))]
            if isinstance(value, list):
                found = [(item, (keyword, index)) for index, item in enumerate(value)]
        yield from (pair for pair in found if isinstance(pair[0], dict))


class Documents:
    """A schema and the other documents that it may refer to. This class makes the nodes for all of them."""

    def __init__(self, schema: Source, others: Source, draft: Draft = drafts.DEFAULT) -> None:
        """`others` maps URIs to documents."""
        self._others = others
        # The "unevaluated" keywords and dynamic references cost work in every subschema, so each feature is
        # off unless some document mentions it.
        self.tracks_evaluated = schema.has_unevaluated or others.has_unevaluated
        self._dynamic = schema.has_dynamic_reference or others.has_dynamic_reference
        # A node's key is the `id` of its subschema, paired with its scope if it has one.
        self._nodes: dict[Any, Node] = {}
        self._targets: dict[tuple[Resource, str], Node] = {}
        self._by_uri: dict[str, Resource] = {}
        self._indexed = False
        self.root = self._open(schema.data, "", draft)
        if self._dynamic:
            self._index()
            self.root = self._enter(self.root, ())

    def _open(self, schema: Any, uri: str, draft: Draft) -> Node:
        """Registers a whole document under a URI, and returns its root."""
        resource = Resource(uri, None, draft)
        resource.root = Node(schema, resource, None, (uri,))
        self._by_uri[uri] = resource
        if isinstance(schema, dict):
            if "$schema" in schema:
                resource.draft = self._draft_of(resource.root)
            if resource.draft.id_keyword in schema and (name := self._identifier(schema, resource.draft)):
                resource.name = _join(uri, name)[0]
            self._nodes[id(schema)] = resource.root
        return resource.root

    def _draft_of(self, node: Node) -> Draft:
        """The draft that a subschema's "$schema" names, or else the draft of its resource."""
        name = node.schema.get("$schema")
        if not isinstance(name, str) or node.resource.draft is drafts.OPENAPI:
            return node.resource.draft
        if (draft := drafts.draft_named(name)) is None and any(old in name for old in drafts.TOO_OLD):
            raise UnsupportedError(
                f'can\'t enforce "$schema" at {node.path}: {name} is older than draft 4.\n'
                "Convert the schema to a later draft."
            )
        return draft or node.resource.draft

    @staticmethod
    def _identifier(schema: dict[str, Any], draft: Draft) -> str | None:
        """The URI with which a subschema starts its own resource, if it does. A bare fragment does not."""
        name = schema.get(draft.id_keyword)
        hidden = draft.ref_hides_siblings and "$ref" in schema
        return name if isinstance(name, str) and name[:1] not in "#" and not hidden else None

    def child(self, parent: Node, schema: Any, segments: tuple[str | int, ...]) -> Node:
        """The node for a subschema that is a JSON object. The same subschema and scope give the same node."""
        node = self._nodes.get(id(schema))
        if node is None:
            node = self._nodes[id(schema)] = Node(schema, parent.resource, parent, segments)
            draft = parent.resource.draft
            if draft.id_keyword in schema and (name := self._identifier(schema, draft)):
                node.resource = Resource(name, parent.resource, self._draft_of(node))
                node.resource.root = node
        return self._enter(node, parent.scope) if self._dynamic else node

    def _enter(self, node: Node, scope: tuple[Resource, ...]) -> Node:
        """The node for the same subschema when it is reached from `scope`, which its resource may extend."""
        if node.resource.dynamic_anchors and node.resource not in scope:
            scope += (node.resource,)
        if not isinstance(node.schema, dict):
            return node
        key = (id(node.schema), scope) if scope else id(node.schema)
        return self._nodes.setdefault(
            key, Node(node.schema, node.resource, node.parent, node.segments, scope)
        )

    def _index(self) -> None:
        """Records the identifiers and anchors of all the documents, unless that is done already."""
        if not self._indexed:
            self._indexed = True
            self._search(self.root)
            for uri, schema in self._others.data.items():
                if (uri := uri.rstrip("#")) not in self._by_uri:
                    self._search(self._open(schema, uri, self.root.resource.draft))

    def _search(self, root: Node) -> None:
        """Records the identifiers and anchors in a document."""
        pending = [root] if isinstance(root.schema, dict) else []
        while pending:
            node = pending.pop()
            schema, resource = node.schema, node.resource
            if resource.root.schema is schema:
                self._by_uri.setdefault(resource.uri, resource)
                if schema.get("$recursiveAnchor") is True:
                    resource.dynamic_anchors[""] = node
            for keyword in ("$anchor", "$dynamicAnchor"):
                if isinstance(name := schema.get(keyword), str) and not resource.draft.ref_hides_siblings:
                    resource.anchors[name] = node
                    if keyword == "$dynamicAnchor":
                        resource.dynamic_anchors[name] = node
            # Up to draft 7, an anchor is the fragment of an identifier.
            older = ("$id", "id") if resource.draft is drafts.DEFAULT else (resource.draft.id_keyword,)
            for name in map(schema.get, older):
                if isinstance(name, str) and (name := name.partition("#")[2]):
                    resource.anchors.setdefault(name, node)
            # Without "$schema", draft 4's "id" can name a whole document, but it does not change the base
            # URI.
            if node is root and resource.draft is drafts.DEFAULT and isinstance(schema.get("id"), str):
                self._by_uri.setdefault(schema["id"].partition("#")[0], resource)
            pending += [self.child(node, *inside) for inside in subschemas(schema)]

    def _resource(self, uri: str) -> Resource | None:
        """The resource with a URI. The drafts' own schemas are known even if the user did not give them."""
        self._index()
        if uri not in self._by_uri and drafts.draft_named(uri):
            from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]

            if uri in REGISTRY:
                self._search(self._open(REGISTRY.contents(uri), uri, drafts.DEFAULT))
        return self._by_uri.get(uri)

    def resolve(self, node: Node, keyword: str) -> Node:
        """The subschema that a node's "$ref", "$dynamicRef" or "$recursiveRef" leads to."""
        reference = node.schema[keyword]
        if not isinstance(reference, str):
            raise node.malformed(keyword, "a string")
        target = self._targets.get((node.resource, reference))
        if target is None:
            target = self._targets[node.resource, reference] = self._look_up(node, keyword, reference)
        if not self._dynamic:
            return target
        # A dynamic reference that lands on a dynamic anchor goes on to the outermost anchor of that name.
        name = reference.partition("#")[2]
        anchored = target.resource.dynamic_anchors.get(name)
        if keyword != "$ref" and anchored and anchored.schema is target.schema:
            target = next((r.dynamic_anchors[name] for r in node.scope if name in r.dynamic_anchors), target)
        return self._enter(target, node.scope)

    def _look_up(self, node: Node, keyword: str, reference: str) -> Node:
        """The subschema that a reference names, without regard to the dynamic scope."""
        resource: Resource | None = node.resource
        fragment = reference[1:]
        if reference[:1] not in "#":
            uri, fragment = _join(node.resource.uri, reference)
            if not (resource := self._resource(uri)):
                raise ConstraintError(
                    f'"{keyword}" at {node.path} names the document {uri!r}, which was not supplied.\n'
                    "Nothing is fetched: pass it as JsonSchema(schema, documents={uri: document})."
                )
        assert resource
        fragment = unquote(fragment)
        if fragment[:1] in "/":
            target = self._follow_pointer(resource.root, fragment)
        else:
            self._index()
            target = resource.anchors.get(fragment)
        if target is None:
            raise ConstraintError(f'"{keyword}" at {node.path} names {reference!r}, where there is no schema')
        return target

    def _follow_pointer(self, node: Node, pointer: str) -> Node | None:
        """The subschema that a JSON Pointer leads to from a node, or None if there is none."""
        value = node.schema
        segments: list[str | int] = []
        for key in steps_of(pointer):
            try:
                value = value[int(key) if isinstance(value, list) and key.isdecimal() else key]
            except (KeyError, IndexError, TypeError, ValueError):
                return None
            segments.append(key)
            # An identifier along the pointer changes the base URI of everything inside its subschema.
            if isinstance(value, dict) and self._identifier(value, node.resource.draft):
                node, segments = self.child(node, value, tuple(segments)), []
        if isinstance(value, bool):
            return Node(value, node.resource, node, tuple(segments))
        if not isinstance(value, dict):
            return None
        return self.child(node, value, tuple(segments)) if segments else node
