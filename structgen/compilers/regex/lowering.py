"""Makes a pattern's tree an expression.

A lookahead is an intersection with whatever follows it, so the tree is lowered from its end. A
pattern that looks behind, or looks ahead inside a loop, goes to `lookaround` instead.
"""

from __future__ import annotations

from itertools import takewhile

from structgen.compilers import charsets, expr
from structgen.compilers.charsets import CharSet, Spelling
from structgen.compilers.expr import Expr
from structgen.compilers.regex import lookaround, tree
from structgen.compilers.regex.tree import Chars, Either, Look, Repeat, Sequence, Tree


class _NeedsAutomatonError(Exception):
    pass


def whole_match(pattern: Tree, spell: Spelling) -> Expr:
    """The texts that the pattern matches from start to end."""
    try:
        return _Lowering(spell).then(pattern, expr.EMPTY, at_start=True)
    except _NeedsAutomatonError:
        return _through_automaton(pattern, spell)


def search(pattern: Tree, spell: Spelling, to_subtract: bool = False) -> Expr:
    """The texts that hold a match. One `to_subtract` may go on with bytes that spell no text."""
    try:
        lowering = _Lowering(spell)
        return lowering.search(pattern, expr.ANY_BYTES if to_subtract else lowering.anything)
    except _NeedsAutomatonError:
        anything = Repeat(tree.ANY, 0, None)
        items = pattern.items if isinstance(pattern, Sequence) else (pattern,)
        before = () if items[0] is tree.START else (anything,)
        return _through_automaton(Sequence((*before, *items, anything)), spell)


def _through_automaton(pattern: Tree, spell: Spelling) -> Expr:
    """Lookaheads at the start become intersections, since in the automaton their states would multiply."""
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
    """A pattern for the texts of that length that hold a match, if it needs no intersection."""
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
    """A character and then `pattern`, without the lookbehind at that character that it starts with."""
    match pattern:
        case Look(Chars(chars), ahead=False, negated=negated):
            return Chars((charsets.subtract if negated else charsets.intersect)(last, chars))
        case Sequence([first, *rest]):
            folded = _look_back_at(last, first)
            return folded and Sequence((folded, *rest))
        case Either(options):
            results = tuple(filter(None, (_look_back_at(last, option) for option in options)))
            return Either(results) if len(results) == len(options) else None
    return None


def _without_near_lookbehinds(items: tuple[Tree, ...]) -> list[Tree]:
    """A word boundary after a run of characters only narrows the run's last one."""
    kept: list[Tree] = []
    for item in items:
        match kept[-1:]:
            case [Chars(last)] if folded := _look_back_at(last, item):
                kept[-1] = folded
            case [Repeat(Chars(last) as one, low, high)] if low and (folded := _look_back_at(last, item)):
                kept[-1:] = Repeat(one, low - 1, high and high - 1), folded
            case _:
                kept.append(item)
    return kept


def _trim(items: tuple[Tree, ...], end: int) -> tuple[Tree, ...]:
    """At an unanchored end, a run matches wherever its shortest form does."""
    kept = list(items)
    while kept and isinstance(run := kept[end], Repeat) and not tree.has_look(run):
        if run.low:
            kept[end] = Repeat(run.item, run.low, run.low)
            break
        del kept[end]
    return tuple(kept)


class _Lowering:
    def __init__(self, spell: Spelling) -> None:
        self.spell = spell
        self.anything = expr.repeat(spell(charsets.ANY))

    def search(self, pattern: Tree, rest: Expr) -> Expr:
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
        match pattern:
            case Chars(chars):
                return self.spell(chars)
            case Sequence(items):
                return self.joined([self.plain(item) for item in items])
            case Either(options):
                lowered = [self.plain(option) for option in options]
                texts = [option for option in lowered if isinstance(option, bytes)]
                return expr.words(texts) if len(texts) == len(lowered) > 8 else expr.union(*lowered)
            case Repeat(item, low, high):
                return expr.repeat(self.plain(item), low, high)
        raise _NeedsAutomatonError

    @staticmethod
    def joined(parts: list[Expr]) -> Expr:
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
