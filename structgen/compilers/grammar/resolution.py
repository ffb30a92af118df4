"""Turns a grammar as it was written into plain rules.

The result has only the rules that the start rule reaches. A template becomes one rule for each list of
arguments, and every leaf is a compiled `Terminal` or the name of a rule.
"""

from __future__ import annotations

import collections
import dataclasses
import difflib
import itertools
from collections.abc import Container, Mapping
from typing import NamedTuple

from structgen.compilers.expr import Expr
from structgen.compilers.grammar import nodes, special_tokens
from structgen.compilers.grammar.nodes import (
    Literal,
    Name,
    Node,
    Pattern,
    Place,
    Rules,
    Source,
    Special,
    Terminal,
)
from structgen.compilers.grammar.terminals import Terminals, leaf, schema_leaf
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import ConstraintError, LimitError, UnsupportedError

MAX_TEMPLATE_USES = 2000
# This names an added rule, which only uses the start rule. No grammar can write this name.
ROOT = ""


class Resolved(NamedTuple):
    """The rules in the order in which they were reached, with the place and the users of each."""

    rules: Rules
    places: dict[str, Place]
    users: dict[str, dict[str, None]]
    # Each terminal in the rules has the node that stands for it, which is optional if it can be empty.
    leaves: dict[Terminal, Node]


def resolve(
    source: Source, start: str, given: Mapping[str, Expr], terminals: Terminals, token_bytes: TokenBytes
) -> Resolved:
    """`given` has the user's `definitions=`, which replace rules and terminals of the same names."""
    resolver = _Resolver(source, given, terminals, token_bytes)
    result = resolver.result
    result.rules[ROOT] = resolver.node(Name(start), {})
    for name, template, arguments in resolver.reached:  # Resolving a rule appends those that it uses.
        definition, resolver.current = source.definitions[template], name
        assert definition.body
        bound = dict(zip(definition.parameters, arguments, strict=True))
        result.rules[name], result.places[name] = resolver.node(definition.body, bound), definition.place
    if resolver.ends:
        _check_ends(result.rules, resolver.ends)
    return result


def check_names(source: Source, start: str, given: Mapping[str, Expr]) -> None:
    """Raises if a name is undefined or has the wrong number of arguments, or a given one is never named."""
    definitions = source.definitions
    known = {name for name, definition in definitions.items() if definition.body} | given.keys()
    if start not in known:
        raise ConstraintError(
            f"it has no rule {start!r} to start from. Add one, or name another with start=."
        )
    uses = [use for one in definitions.values() for use in one.uses] + source.ignored_uses
    for use in uses:
        assert use.place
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
    if given and (unused := given.keys() - {use.name for use in uses} - {start, *definitions}):
        raise ConstraintError(f"definitions= has {min(unused)!r}, which it never names")


def _check_ends(rules: Rules, ends: Mapping[Node, Place]) -> None:
    """An end token has become the empty text, which is right only where nothing can follow it."""
    pending: list[tuple[Node, bool]] = [(rules[ROOT], True)]
    seen = set()
    while pending:
        node, is_last = entry = pending.pop()
        if entry in seen:
            continue
        seen.add(entry)
        if node in ends and not is_last:
            ends[node].fail("an end token ends the output, so nothing can follow it", UnsupportedError)
        if isinstance(node, Name):
            pending.append((rules[node.name], is_last))
        elif isinstance(node, nodes.Repeat):
            pending.append((node.item, is_last and node.high == 1))
        elif isinstance(node, nodes.Sequence | nodes.Either):
            last = len(node.items) - 1 if isinstance(node, nodes.Sequence) else 0
            pending += [(item, is_last and at >= last) for at, item in enumerate(node.items)]


class _Resolver:
    """Resolves the bodies of rules, and records which further rules they use."""

    def __init__(
        self, source: Source, given: Container[str], terminals: Terminals, token_bytes: TokenBytes
    ) -> None:
        self._definitions, self._given = source.definitions, given
        self._terminals, self._token_bytes = terminals, token_bytes
        self.result, self.current = Resolved({}, {}, collections.defaultdict(dict), {}), ROOT
        # Each entry has a rule's name in the result, the name of its definition, and its arguments.
        self.reached: list[tuple[str, str, tuple[Node, ...]]] = []
        self.ends: dict[Node, Place] = {}
        self._uses: dict[tuple[str, tuple[Node, ...]], Name] = {}
        self._stops = {
            name: one.body.stop.text
            for name, one in source.definitions.items()
            if isinstance(one.body, nodes.Earliest) and isinstance(one.body.stop, Literal)
        }

    def node(self, node: Node, arguments: Mapping[str, Node]) -> Node:
        """The node with its leaves compiled. `arguments` has the values of a template's parameters."""
        if isinstance(node, Name):
            return self._named(node, arguments)
        if isinstance(node, Literal | Pattern):
            return self._leaf(self._terminals.get(node))
        if isinstance(node, nodes.Sequence | nodes.Either):
            self._terminals.spend(len(node.items) + 1)
            if isinstance(node, nodes.Either):
                return nodes.either(*[self.node(item, arguments) for item in node.items])
            items = self._without_repeated_stops(node.items) if self._stops else node.items
            return nodes.sequence(*[self.node(item, arguments) for item in items])
        if isinstance(node, nodes.Repeat):
            item = node.item
            if isinstance(item, Special) and item.is_negated and node.low <= 1 and node.high is None:
                run = leaf(special_tokens.run_of_tokens(item, self._token_bytes), is_lexeme=True)
                self._leaf(run)
                return nodes.Repeat(run, node.low, 1)
            return nodes.Repeat(self.node(item, arguments), node.low, node.high)
        if isinstance(node, Special):
            return self._special(node)
        if isinstance(node, nodes.Both | nodes.Not):
            node.place.fail("& and ~ can stand only in a terminal, whose name is in capitals")
        assert isinstance(node, nodes.Json)
        self._terminals.spend(len(node.text))
        return self._leaf(schema_leaf(node, self._token_bytes))

    def _leaf(self, terminal: Terminal) -> Node:
        """Literals that are written alike share one node, so equal uses of a template share one rule."""
        leaves = self.result.leaves
        if terminal not in leaves:
            leaves[terminal] = nodes.Repeat(terminal, 0, 1) if terminal.nullable else terminal
        return leaves[terminal]

    def _special(self, special: Special) -> Node:
        self._terminals.spend(special_tokens.count(special, self._token_bytes) // 10)
        token = self._leaf(Terminal(special_tokens.one_token(special, self._token_bytes), nullable=False))
        if not special_tokens.names_an_end(special, self._token_bytes):
            return token
        self.ends[end := nodes.Repeat(token, 0, 1)] = special.place
        return end

    def _without_repeated_stops(self, items: tuple[Node, ...]) -> tuple[Node, ...]:
        """As in llguidance, a string that follows a rule with `stop=` may begin with that same stop."""
        kept = list(items)
        for at, (first, second) in enumerate(itertools.pairwise(items), 1):
            if isinstance(first, Name) and first.name in self._stops and isinstance(second, Literal):
                kept[at] = dataclasses.replace(second, text=second.text.removeprefix(self._stops[first.name]))
        return tuple(kept)

    def _named(self, use: Name, outer: Mapping[str, Node]) -> Node:
        """The terminal or the rule that a name stands for. A rule's first use adds it to `reached`."""
        if use.name in outer:
            found = outer[use.name]
        elif use.name in self._given or self._definitions[use.name].is_terminal:
            return self._leaf(self._terminals.get(use))
        else:
            arguments = tuple(self.node(one, outer) for one in use.arguments) if use.arguments else ()
            found = self._uses.get((use.name, arguments)) or self._reach(use, arguments)
        if isinstance(found, Name):
            self.result.users[found.name][self.current] = None
        return found

    def _reach(self, use: Name, arguments: tuple[Node, ...]) -> Name:
        if arguments and use.place and len(self._uses) > len(self._definitions) + MAX_TEMPLATE_USES:
            use.place.fail(f"templates exceed the limit of {MAX_TEMPLATE_USES:,} uses", LimitError)
        name = self._uses[use.name, arguments] = Name(
            f"{use.name}{{{len(self._uses)}}}" if arguments else use.name
        )
        self.reached.append((name.name, use.name, arguments))
        return name
