"""Turns a pattern's syntax tree into an expression.

Characters, sequences, alternatives and repeats each have an operator in the kernel. A lookahead becomes an
intersection with whatever follows it, so a tree that has one is lowered from its end to its start.

That does not work for a lookahead inside a loop, or for most lookbehinds. A pattern that has one of those
goes to `lookaround`, which builds an automaton for it.
"""

from __future__ import annotations

from itertools import takewhile

from structgen.compilers import charsets, expr
from structgen.compilers.charsets import CharSet, Spelling
from structgen.compilers.expr import Expr
from structgen.compilers.regex import lookaround, tree
from structgen.compilers.regex.tree import Chars, Either, Look, Repeat, Sequence, Tree

# A choice among more fixed texts than this becomes `expr.words`, whose cost hardly depends on their number.
_FEW_WORDS = 8


class _NeedsAutomatonError(Exception):
    """The pattern has a lookaround that only `lookaround.automaton` can express."""


def whole_match(pattern: Tree, spell: Spelling) -> Expr:
    """The texts that the pattern matches from start to end."""
    try:
        return _Lowering(spell).then(pattern, expr.EMPTY, at_start=True)
    except _NeedsAutomatonError:
        return _through_automaton(pattern, spell)


def search(pattern: Tree, spell: Spelling, to_subtract: bool = False) -> Expr:
    """The texts that hold a match anywhere.

    With `to_subtract`, the caller promises only to subtract the result. Any bytes may then follow the match,
    even ones that spell no text, which the kernel can subtract without a search.
    """
    try:
        lowering = _Lowering(spell)
        return lowering.search(pattern, expr.ANY_BYTES if to_subtract else lowering.anything)
    except _NeedsAutomatonError:
        anything = Repeat(tree.ANY, 0, None)
        items = pattern.items if isinstance(pattern, Sequence) else (pattern,)
        before = () if items[0] is tree.START else (anything,)
        return _through_automaton(Sequence((*before, *items, anything)), spell)


def _through_automaton(pattern: Tree, spell: Spelling) -> Expr:
    """The texts that a pattern matches from start to end, built with `lookaround.automaton`.

    Lookaheads at the pattern's start are kept out of the automaton, where their states would multiply. They
    become intersections instead.
    """
    items = pattern.items if isinstance(pattern, Sequence) else (pattern,)
    leading = list(takewhile(lambda item: isinstance(item, Look), items))
    lookaheads = [look for look in leading if isinstance(look, Look) and look.ahead]
    others = Sequence(
        tuple(item for at, item in enumerate(items) if at >= len(leading) or item not in lookaheads)
    )
    texts = lookaround.automaton(others, spell)
    for look in lookaheads:
        try:
            texts = _Lowering(spell).look(look, texts, at_start=True)
        except _NeedsAutomatonError:
            texts = expr.both(texts, lookaround.automaton(Sequence((look, Repeat(tree.ANY, 0, None))), spell))
    return texts


def with_length(pattern: Tree, low: int, high: int | None) -> Tree | None:
    """A pattern for the texts of `low` to `high` characters that hold a match, or None if none is found.

    This saves an intersection with the length. It works for a pattern that is anchored at both ends, if all
    its matches already fit, or if its only part of varying length is a repeat of one character.
    """
    items = pattern.items if isinstance(pattern, Sequence) else ()
    inner = list(items[1:-1])
    if not inner or items[0] is not tree.START or items[-1] is not tree.END:
        return None
    least, most = tree.lengths(pattern)
    if low <= least and (high is None or most <= high):
        return pattern
    varying = [i for i, item in enumerate(inner) if len(set(tree.lengths(item))) > 1]
    run = inner[varying[0]] if len(varying) == 1 else None
    if not isinstance(run, Repeat) or tree.lengths(run.item) != (1, 1):
        return None
    fixed = least - run.low
    limits = [limit for limit in (run.high, None if high is None else high - fixed) if limit is not None]
    narrowed = Repeat(run.item, max(run.low, low - fixed), min(limits, default=None))
    if narrowed.high is not None and narrowed.high < narrowed.low:
        return Chars(())
    inner[varying[0]] = narrowed
    return Sequence((tree.START, *inner, tree.END))


def _look_back_at(last: CharSet, pattern: Tree) -> Tree | None:
    """A tree for one character out of `last` followed by `pattern`, without the pattern's first lookbehind.

    If `pattern` starts by looking back at a single character, that test only narrows `last`. For any other
    pattern the result is None.
    """
    match pattern:
        case Look(Chars(chars), ahead=False, negated=negated):
            return Chars((charsets.subtract if negated else charsets.intersect)(last, chars))
        case Sequence([first, *rest]):
            folded = _look_back_at(last, first)
            return None if folded is None else Sequence((folded, *rest))
        case Either(options):
            results = tuple(filter(None, (_look_back_at(last, option) for option in options)))
            return Either(results) if len(results) == len(options) else None
    return None


def _without_near_lookbehinds(items: tuple[Tree, ...]) -> list[Tree]:
    r"""Folds each one-character lookbehind into the character before it, where the items have one.

    For example, the word boundary in `\w+\b` only narrows the run's last character, so it needs no automaton.
    """
    kept: list[Tree] = []
    for item in items:
        match kept[-1:]:
            case [Chars(last)] if folded := _look_back_at(last, item):
                kept[-1] = folded
            case [Repeat(Chars(last) as one, low, high)] if low and (folded := _look_back_at(last, item)):
                kept[-1:] = Repeat(one, low - 1, high - 1 if high else high), folded
            case _:
                kept.append(item)
    return kept


def _trim(items: tuple[Tree, ...], end: int) -> tuple[Tree, ...]:
    """Cuts the repeats at one end of a searched pattern to their lowest counts. `end` is 0 or -1.

    At an end without an anchor, this changes nothing: a text holds a match of `a+` exactly if it holds an
    `a`.
    """
    kept = list(items)
    while kept and isinstance(run := kept[end], Repeat) and not tree.has_look(run):
        if run.low:
            kept[end] = Repeat(run.item, run.low, run.low)
            break
        del kept[end]
    return tuple(kept)


class _Lowering:
    """Lowers trees with one spelling of characters. Any method may raise `_NeedsAutomatonError`.

    Where a method takes `at_start`, that says that no character can come before the pattern.
    """

    def __init__(self, spell: Spelling) -> None:
        self.spell = spell
        self.anything = expr.repeat(spell(charsets.ANY))

    def search(self, pattern: Tree, rest: Expr) -> Expr:
        """Any text, then a match of the pattern, and then `rest`."""
        if isinstance(pattern, Either) and tree.has_look(pattern):
            return expr.union(*[self.search(option, rest) for option in pattern.options])
        items = pattern.items if isinstance(pattern, Sequence) else (pattern,)
        anchored = bool(items) and items[0] is tree.START
        body = Sequence(_trim(items[1:] if anchored else _trim(items, 0), -1))
        skipped = expr.EMPTY if anchored else self.anything
        if tree.has_look(body):
            return expr.concat(skipped, self.then(body, rest, at_start=anchored))
        # After the first match, the others no longer matter.
        first_match = expr.earliest(expr.concat(skipped, self.plain(body)), any_text_follows=True)
        return expr.concat(first_match, rest)

    def plain(self, pattern: Tree) -> Expr:
        """The expression for a pattern that has no lookaround."""
        match pattern:
            case Chars(chars):
                return self.spell(chars)
            case Sequence(items):
                return self.joined([self.plain(item) for item in items])
            case Either(options):
                lowered = [self.plain(option) for option in options]
                texts = [option for option in lowered if isinstance(option, bytes)]
                if len(texts) == len(lowered) and len(texts) > _FEW_WORDS:
                    return expr.words(texts)
                return expr.union(*lowered)
            case Repeat(item, low, high):
                return expr.repeat(self.plain(item), low, high)
        raise _NeedsAutomatonError

    @staticmethod
    def joined(parts: list[Expr]) -> Expr:
        """The concatenation of the parts, in which neighbouring literals are merged into one."""
        merged: list[Expr] = []
        for part in parts:
            if merged and isinstance(part, bytes) and isinstance(merged[-1], bytes):
                merged[-1] += part
            else:
                merged.append(part)
        return merged[0] if len(merged) == 1 else expr.concat(*merged)

    def then(self, pattern: Tree, rest: Expr, at_start: bool) -> Expr:
        """The pattern followed by `rest`, which runs to the end of the text."""
        if not tree.has_look(pattern):
            return expr.concat(self.plain(pattern), rest)
        match pattern:
            case Look():
                return self.look(pattern, rest, at_start)
            case Either(options):
                return expr.union(*[self.then(option, rest, at_start) for option in options])
            case Repeat(item, 0, 1):
                return expr.union(rest, self.then(item, rest, at_start))
            case Sequence():
                items = _without_near_lookbehinds(pattern.items)
                leading = next((i for i, item in enumerate(items) if not isinstance(item, Look)), len(items))
                # `run` collects, from right to left, the plain items since the last one with a lookaround.
                run: list[Expr] = []
                for index, item in reversed(list(enumerate(items))):
                    if not tree.has_look(item):
                        run.append(self.plain(item))
                        continue
                    rest = self.joined([*reversed(run), rest])
                    rest, run = self.then(item, rest, at_start and index <= leading), []
                return self.joined([*reversed(run), rest])
        raise _NeedsAutomatonError

    def look(self, look: Look, rest: Expr, at_start: bool) -> Expr:
        """The texts of `rest` at whose start a lookaround holds."""
        if look is tree.START and at_start:
            return rest
        if not look.ahead:
            raise _NeedsAutomatonError
        if rest is expr.EMPTY and look in (tree.END, tree.END_OR_LAST_LINE):
            return rest
        if look is tree.END:
            return expr.EMPTY if rest is self.anything or rest is expr.ANY_BYTES else expr.both(rest, b"")
        ahead = self.then(look.body, expr.ANY_BYTES, at_start)
        return expr.minus(rest, ahead) if look.negated else expr.both(rest, ahead)
