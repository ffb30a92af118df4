"""Writes a terminal out as one regex, and finds out what its matches depend on."""

from __future__ import annotations

import re
from collections.abc import Callable, Container
from typing import NamedTuple

from structgen.compilers import charsets
from structgen.compilers.grammar import nodes
from structgen.compilers.grammar.nodes import Literal, Name, Node, Pattern, Source
from structgen.compilers.regex import classes, tree
from structgen.compilers.regex.tree import Tree

_LINE_BREAKS = charsets.of("\r\n")
# Lark turns each of these into one character before it measures a pattern.
_ONE_CHARACTER = re.compile(r"(\\\\)|\\(?:[nftr\"]|x\w\w|u\w{4}|U\w{8})")


class Written(NamedTuple):
    """A terminal as one regex. Lark orders terminals and their alternatives by the length of their source."""

    tree: Tree
    length: int
    # This is the length of the source inside a larger regex, where it has its escapes and flags.
    inner_length: int
    flags: int = 0

    def order(self) -> tuple[float, int, int]:
        least, most = tree.lengths(self.tree)
        return -most, -least, -self.length


class NoRegexError(Exception):
    """The terminal has one of llguidance's operators, which no regex can express."""


class Patterns:
    """Writes out the terminals of one grammar. `spend` is told of the size of each part."""

    def __init__(self, source: Source, given: Container[str], spend: Callable[[int], None]) -> None:
        self._source, self._given, self._spend = source, given, spend

    def body_of(self, use: Name, within: tuple[str, ...]) -> Node:
        """`within` has the terminals that are being written out, to detect one that holds itself."""
        assert use.place
        definition = self._source.definitions.get(use.name)
        if use.name in self._given or not (definition and definition.is_terminal and definition.body):
            use.place.fail(f"{use.name} is a rule or a given definition, so no terminal can hold it")
        if use.name in within:
            use.place.fail("a terminal can't hold itself. Make it a rule, with a lower-case name")
        return definition.body

    def written(self, node: Node, within: tuple[str, ...] = ()) -> Written:
        self._spend(node.place.end - node.place.start if isinstance(node, Pattern | Literal) else 3)
        if isinstance(node, Name):
            return self.written(self.body_of(node, within), (*within, node.name))
        if isinstance(node, Literal):
            flags = int(node.ignores_case)
            return Written(_tree_of(node), len(node.text), len(re.escape(node.text)) + 5 * flags, flags)
        if isinstance(node, Pattern):
            length = len(_ONE_CHARACTER.sub(lambda found: found[1] or "x", node.source))
            return Written(node.tree, length, length + 5 * len(node.flags), len(node.flags))
        if isinstance(node, nodes.Repeat):
            inner, counts = self.written(node.item, within), {node.low, node.high}
            is_mark = (node.low, node.high) in nodes.COUNTS.values()
            length = inner.inner_length + 5 + (0 if is_mark else sum(len(str(one)) + 1 for one in counts))
            run = tree.Repeat(inner.tree, node.low, node.high)
            return Written(run, length, length + 5 * inner.flags, inner.flags)
        if isinstance(node, nodes.Special | nodes.Json):
            node.place.fail("no terminal can hold this. Make it a rule, with a lower-case name")
        if not isinstance(node, nodes.Sequence | nodes.Either):
            raise NoRegexError
        parts = [self.written(item, within) for item in node.items]
        length = sum(part.inner_length for part in parts)
        if isinstance(node, nodes.Either):
            length += 3 + len(parts)
            return Written(
                tree.Either(tuple(p.tree for p in sorted(parts, key=Written.order))), length, length
            )
        items = [
            one for p in parts for one in (p.tree.items if isinstance(p.tree, tree.Sequence) else [p.tree])
        ]
        return Written(tree.Sequence(tuple(items)), length, length)


def _tree_of(literal: Literal) -> Tree:
    sets: list[charsets.CharSet] = [((point, point),) for point in map(ord, literal.text)]
    if literal.ignores_case:
        # By Unicode's rules, "select"i would also match a long s (U+017F).
        sets = [classes.ignore_case(chars, literal.text.isascii()) for chars in sets]
    return tree.Sequence(tuple(map(tree.Chars, sets)))


def repeats(pattern: Tree) -> list[tree.Repeat]:
    """Every repetition in the pattern, outside its lookarounds."""
    if isinstance(pattern, tree.Repeat):
        return [pattern, *repeats(pattern.item)]
    if isinstance(pattern, tree.Chars | tree.Look):
        return []
    parts = pattern.items if isinstance(pattern, tree.Sequence) else pattern.options
    return [run for part in parts if not isinstance(part, tree.Chars) for run in repeats(part)]


def looks_at_edge(pattern: Tree, ahead: bool) -> list[tree.Look]:
    """The lookaheads that can end the pattern (if `ahead`), or the lookbehinds that can start it."""
    if isinstance(pattern, tree.Look):
        return [pattern] if pattern.ahead == ahead else []
    if isinstance(pattern, tree.Either):
        return [look for option in pattern.options for look in looks_at_edge(option, ahead)]
    if isinstance(pattern, tree.Repeat):
        return looks_at_edge(pattern.item, ahead)
    found = []
    for item in pattern.items[:: -1 if ahead else 1] if isinstance(pattern, tree.Sequence) else ():
        found += looks_at_edge(item, ahead)
        if tree.lengths(item)[0]:  # This item is never empty, so no later one is at the edge.
            break
    return found


def repeats_an_empty_choice(runs: list[tree.Repeat]) -> bool:
    """Whether a loop's body prefers the empty text to another. `re` has rules of its own for leaving it."""
    return any(run.high != 1 and not tree.lengths(run.item)[0] and _prefers_empty(run.item) for run in runs)


def _prefers_empty(pattern: Tree) -> bool:
    match pattern:
        case tree.Either(options) if any(not tree.lengths(option)[0] for option in options[:-1]):
            return True
        case tree.Sequence(parts) | tree.Either(parts):
            return any(_prefers_empty(part) for part in parts if not tree.lengths(part)[0])
        case tree.Repeat(item):
            return pattern.lazy or _prefers_empty(item)
    return False


def has_one_length(pattern: Tree) -> bool:
    least, most = tree.lengths(pattern)
    return least == most


def ends_at_its_earliest_match(pattern: Tree) -> bool:
    """Whether only one lazy repeat decides how long a match is, so that `re` finds the shortest one."""
    items = pattern.items if isinstance(pattern, tree.Sequence) else (pattern,)
    varying = [item for item in items if not has_one_length(item)]
    if len(varying) != 1 or tree.has_look(pattern):
        return False
    return isinstance(run := varying[0], tree.Repeat) and run.lazy and has_one_length(run.item)


def rest_of_line(pattern: Tree) -> charsets.CharSet:
    """The line breaks that stop a pattern whose end takes the rest of a line. Other patterns have none."""
    match pattern:
        case tree.Sequence([*_, last]):
            return rest_of_line(last)
        case tree.Repeat(tree.Chars(chars), high=None, lazy=False):
            stops = charsets.complement(chars)
            return () if charsets.subtract(stops, _LINE_BREAKS) else stops
    return ()
