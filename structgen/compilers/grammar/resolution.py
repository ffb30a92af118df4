"""Turns a grammar as it was written into plain rules.

The result has only the rules that the start rule reaches. A template becomes one rule for each list of
arguments, and every leaf is a compiled `Terminal` or the name of a rule.
"""

from __future__ import annotations

import difflib
from collections.abc import Mapping

from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Name, Node, Pattern, Place, Rules, Source, Special, Terminal
from structgen.compilers.grammar.terminals import Terminals
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import ConstraintError, LimitError, UnsupportedError

MAX_TEMPLATE_USES = 2000
# This names an added rule, which is the start rule with ignored text around it. No grammar can write this
# name.
ROOT = ""


def resolve(
    source: Source, start: str, given: Mapping[str, Terminal], token_bytes: TokenBytes
) -> tuple[Rules, dict[str, Place]]:
    """The rules, in the order in which they were reached, and the place where each was defined.

    `given` has the user's `definitions=`, which replace rules and terminals of the same names.
    """
    _check_names(source, start, given)
    resolver = _Resolver(source, given, token_bytes)
    rules = {ROOT: resolver.terminals.around(resolver.node(Name(start), {}))}
    places = {}
    for name, template, arguments in resolver.reached:  # Resolving a rule appends those that it uses.
        definition = source.definitions[template]
        assert definition.body
        rules[name] = resolver.node(definition.body, dict(zip(definition.parameters, arguments, strict=True)))
        places[name] = definition.place
    return rules, places


def _check_names(source: Source, start: str, given: Mapping[str, Terminal]) -> None:
    """Raises if a name is undefined or has the wrong number of arguments, or a given one is never named."""
    definitions = source.definitions
    known = {name for name, definition in definitions.items() if definition.body} | given.keys()
    if start not in known:
        raise ConstraintError(
            f"it has no rule {start!r} to start from. Add one, or name another with start=."
        )
    bodies = [(one.body, one.parameters) for one in definitions.values() if one.body]
    bodies += [(node, ()) for node in source.ignored]
    used = {start}
    for body, parameters in bodies:
        for use in nodes.names_in(body):
            used.add(use.name)
            assert use.place
            if use.name in parameters:
                continue
            if use.name not in known:
                if near := difflib.get_close_matches(use.name, [*known], 1):
                    advice = f"Did you mean {near[0]}?"
                elif use.name in definitions:  # The name is only declared.
                    advice = "Pass it in definitions="
                else:
                    advice = "Add a rule for it"
                use.place.fail(f"{use.name} is not defined. {advice}")
            wanted = 0 if use.name in given else len(definitions[use.name].parameters)
            if len(use.arguments) != wanted:
                use.place.fail(f"{use.name} takes {wanted} arguments, not {len(use.arguments)}")
    if start in definitions and definitions[start].parameters:
        definitions[start].place.fail("a template can't be the start")
    if unused := given.keys() - used - definitions.keys():
        raise ConstraintError(f"definitions= has {min(unused)!r}, which it never names")


class _Resolver:
    """Resolves the bodies of rules, and records which further rules they use."""

    def __init__(self, source: Source, given: Mapping[str, Terminal], token_bytes: TokenBytes) -> None:
        self._source, self._given, self._token_bytes = source, given, token_bytes
        self.terminals = Terminals(source, given)
        # Each entry has a rule's name in the result, the name of its definition, and its arguments.
        self.reached: list[tuple[str, str, tuple[Node, ...]]] = []
        self._uses: dict[tuple[str, tuple[Node, ...]], Name] = {}
        # Literals that are written alike share one node, so equal uses of a template share one rule.
        self._literals: dict[str, Node] = {}

    def node(self, node: Node, arguments: Mapping[str, Node]) -> Node:
        """The node with its leaves compiled. `arguments` has the values of a template's parameters."""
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
        """The terminal or the rule that a name stands for. A rule's first use adds it to `reached`."""
        if use.name in self._given or self._source.definitions[use.name].is_terminal:
            return self.terminals.named(use)
        key = use.name, tuple(self.node(argument, outer) for argument in use.arguments)
        if key not in self._uses:
            if (
                use.arguments
                and use.place
                and len(self._uses) > len(self._source.definitions) + MAX_TEMPLATE_USES
            ):
                use.place.fail(f"templates exceed the limit of {MAX_TEMPLATE_USES:,} uses", LimitError)
            self._uses[key] = Name(f"{use.name}{{{len(self._uses)}}}" if use.arguments else use.name)
            self.reached.append((self._uses[key].name, *key))
        return self._uses[key]
