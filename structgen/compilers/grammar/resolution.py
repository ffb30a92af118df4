"""Turns a grammar's source into the rules that its start reaches, over terminals alone."""

from __future__ import annotations

import difflib
from collections.abc import Mapping

from structgen.compilers.base import TokenBytes
from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Name, Node, Pattern, Place, Rules, Source, Special, Terminal
from structgen.compilers.grammar.terminals import Terminals
from structgen.errors import ConstraintError, LimitError, UnsupportedError

MAX_TEMPLATE_USES = 2000
# The rule that holds the start rule. No grammar can write this name.
ROOT = ""


def resolve(
    source: Source, start: str, given: Mapping[str, Terminal], token_bytes: TokenBytes
) -> tuple[Rules, dict[str, Place]]:
    """The rules, callers first, and where each was defined."""
    _check_names(source, start, given)
    resolver = _Resolver(source, given, token_bytes)
    rules = {ROOT: resolver.terminals.around(resolver.node(Name(start), {}))}
    places = {}
    for name, template, arguments in resolver.reached:  # which grows meanwhile
        definition = source.definitions[template]
        assert definition.body
        rules[name] = resolver.node(definition.body, dict(zip(definition.parameters, arguments, strict=True)))
        places[name] = definition.place
    return rules, places


def _check_names(source: Source, start: str, given: Mapping[str, Terminal]) -> None:
    definitions = source.definitions
    known = {name for name, definition in definitions.items() if definition.body} | given.keys()
    if start not in known:
        raise ConstraintError(
            f"it has no rule {start!r} to start from. Add one, or name another with start=."
        )
    bodies = [(d.body, d.parameters) for d in definitions.values() if d.body]
    used = {start}
    for body, parameters in [*bodies, *[(node, ()) for node in source.ignored]]:
        for use in nodes.names_in(body):
            used.add(use.name)
            assert use.place
            if use.name in parameters:
                continue
            if use.name not in known:
                near = difflib.get_close_matches(use.name, [*known], 1)
                cure = "Pass it in definitions=" if use.name in definitions else "Add a rule for it"
                use.place.fail(
                    f"{use.name} is not defined. " + (f"Did you mean {near[0]}?" if near else cure)
                )
            wanted = 0 if use.name in given else len(definitions[use.name].parameters)
            if len(use.arguments) != wanted:
                use.place.fail(f"{use.name} takes {wanted} arguments, not {len(use.arguments)}")
    if start in definitions and definitions[start].parameters:
        definitions[start].place.fail("a template can't be the start")
    if unused := given.keys() - used - definitions.keys():
        raise ConstraintError(f"definitions= has {min(unused)!r}, which it never names")


class _Resolver:
    def __init__(self, source: Source, given: Mapping[str, Terminal], token_bytes: TokenBytes) -> None:
        self._source, self._given, self._token_bytes = source, given, token_bytes
        self.terminals = Terminals(source, given)
        self.reached: list[tuple[str, str, tuple[Node, ...]]] = []
        self._uses: dict[tuple[str, tuple[Node, ...]], Name] = {}
        self._literals: dict[str, Node] = {}

    def node(self, node: Node, arguments: Mapping[str, Node]) -> Node:
        self.terminals.spend(1)
        match node:
            case Name():
                return arguments.get(node.name) or self._named(node, arguments)
            case Pattern(_, (text, start, end)):
                if (written := text[start:end]) not in self._literals:
                    self._literals[written] = self.terminals.written(node)
                return self._literals[written]
            case Special(token, place):
                if (spelled := self._token_bytes(token)) is None:
                    place.fail("the vocabulary has no such token that an output can hold", UnsupportedError)
                return Terminal(spelled, nullable=False)
            case nodes.Sequence(items):
                return nodes.sequence(*[self.node(item, arguments) for item in items])
            case nodes.Either(items):
                return nodes.either(*[self.node(item, arguments) for item in items])
            case nodes.Repeat(item, low, high):
                return nodes.Repeat(self.node(item, arguments), low, high)
        return node

    def _named(self, use: Name, outer: Mapping[str, Node]) -> Node:
        if use.name in self._given or self._source.definitions[use.name].is_terminal:
            return self.terminals.named(use)
        key = use.name, tuple(self.node(argument, outer) for argument in use.arguments)
        if key not in self._uses:
            if (
                use.arguments
                and use.place
                and len(self._uses) > len(self._source.definitions) + MAX_TEMPLATE_USES
            ):
                use.place.fail(f"templates pass the limit of {MAX_TEMPLATE_USES:,} uses", LimitError)
            self._uses[key] = Name(f"{use.name}{{{len(self._uses)}}}" if use.arguments else use.name)
            self.reached.append((self._uses[key].name, *key))
        return self._uses[key]
