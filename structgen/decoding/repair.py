"""Mends a JSON answer while it is written: a value that the mask collapsed, a loop, or an invented value.

All of it works by going back a few tokens. A stream must never take back what it has shown, so the repairer
also says which tokens are final. It says so whether or not anybody streams, so that results are the same.
"""

from __future__ import annotations

from collections import abc

from structgen.decoding import loops, repeats
from structgen.decoding.collapse import after_a_bracket, has_collapsed
from structgen.decoding.nulls import NullRule, without_the_member
from structgen.decoding.output import Choices, Output
from structgen.decoding.sequence import Sequence
from structgen.decoding.source import Source
from structgen.decoding.value_search import MOST_TOKENS, ValueSearch
from structgen.decoding.values import Span, ValueTracker
from structgen.guides.interface import tokens_of, without_budget
from structgen.prompts.prompter import Prompter

# A loop is seen to begin a few tokens after the comma and the quote of its first repeated item.
_LAG_TOKENS = 3
# A number has no mark of its own, so it is closed by whatever may follow it. "" stands for the end token.
_CLOSERS = {"array": ["]"], "string": ['"'], "number": ["}", "]", ",", ""]}


class Repairer:
    """Watches one sample. While it searches for a value, the search's sequences run in the sample's place."""

    def __init__(self, prompt: abc.Sequence[int], prompter: Prompter) -> None:
        self._prompter = prompter
        self._source = Source(prompt, prompter.vocabulary)
        self._nulls, self._repeats = NullRule(prompter.vocabulary, self._source), loops.Repeats()
        # The tokens before the first index have been looked at. No search may start before the second.
        self._reviewed = self._searched = 0
        # These are the indexes of the tokens that were not forced.
        self._chosen: set[int] = set()
        self.search: ValueSearch | None = None

    def before_choice(self, sequence: Sequence, choices: Choices) -> Choices:
        """Takes the scores of the next token, and returns those to choose it by."""
        output, tracker = sequence.output, sequence.output.values()
        assert tracker
        index, span = len(output.token_ids), tracker.open[-1] if tracker.open else None
        if span and span.is_scalar and self._chosen.isdisjoint(range(span.first_token, index)):
            self._nulls.enter_value(output, tracker)
        self._chosen.add(index)
        if span and not span.is_scalar and span.start == tracker.length - 1:
            choices = after_a_bracket(output, choices, tokens_of(self._prompter.vocabulary).texts)
        if tracker.awaited_value == index:
            choices = self._nulls.begin_value(output, tracker, choices)
            sequence.bookmark(choices)
        return choices

    def review(self, sequence: Sequence) -> None:
        """Looks at the newest tokens. It may begin a search, or change the sequence at once."""
        output = sequence.output
        tracker = output.values()
        assert tracker
        # A number's fault may show only in the token after the one that closed it.
        recent = tracker.recent(self._reviewed - 1)
        searchable = [span for span in recent if self._may_search(sequence, span)]
        repeat = repeats.find_cut(output, tracker, self._reviewed)
        self._reviewed = length = len(output.token_ids)
        if repeat and self._end_with(sequence, tracker, repeat.span.pointer, repeat.position, ["]"]):
            return
        for span in searchable:
            if output.overruled_at is None and self._has_a_choice(span) and has_collapsed(output, span):
                self._searched = span.first_token + 1
                self._restart(span.first_token)
                self.search = ValueSearch(sequence, span, self._prompter, self._source)
                return
        if self._drop_guess(sequence, tracker, recent) or self._end_loop(sequence, tracker):
            return
        undecided = [span for span in searchable if span.last_token is None or span.last_token >= length - 1]
        held = [length - _LAG_TOKENS - self._repeats.longest_run, *(span.first_token for span in undecided)]
        held += self._nulls.undecided(output, tracker) + repeats.undecided(output, tracker)
        output.final_tokens = max(output.final_tokens or 0, min(held))

    def _drop_guess(self, sequence: Sequence, tracker: ValueTracker, spans: list[Span]) -> bool:
        """Makes the first of these values that is a guess null, or leaves its key out."""
        output = sequence.output
        if output.overruled_at is not None and (undecided := self._nulls.undecided(output, tracker)):
            # With a roomy budget, such a value might have gone on otherwise, and have been dropped.
            output.note_overruled(min(undecided))
        for span in spans:
            null = self._nulls.null_for(output, span)
            if null is None:
                continue
            if null.token is None:
                endings = without_the_member(output, tracker, span, null.position)
                if self._end_with(sequence, tracker, None, null.position, endings):
                    output.left_out += (span.pointer,)
                    return True
            elif may_replace(output, span.first_token, [null.token]):
                # A null that was only set aside is the model's own first choice.
                pointer = None if null.was_set_aside else span.pointer
                self._rewrite(sequence, pointer, span.first_token, [null.token])
                return True
        return False

    def _may_search(self, sequence: Sequence, span: Span) -> bool:
        earliest = max(self._searched, sequence.output.final_tokens or 0)
        last = len(sequence.output.token_ids) if span.last_token is None else span.last_token
        return span.is_scalar and span.first_token >= earliest and last - span.first_token <= MOST_TOKENS

    def _has_a_choice(self, span: Span) -> bool:
        """A value whose every token is forced has no other spelling."""
        last = self._reviewed if span.last_token is None else span.last_token
        return not self._chosen.isdisjoint(range(span.first_token, last + 1))

    def _restart(self, token: int) -> None:
        self._reviewed, self._repeats = token, loops.Repeats()
        self._nulls.forget_after(token)

    def _rewrite(self, sequence: Sequence, pointer: str | None, first: int, tokens: list[int]) -> None:
        """Puts these tokens in the place of all from the index `first` on, and notes the value's pointer."""
        output = sequence.output
        was_overruled = output.overruled_at is not None
        if choices := sequence.rewind(first):
            output.take(tokens[0], choices)
        sequence.ahead = tokens[1:] if choices else tokens
        if pointer is not None:
            output.repaired[first] = pointer
        if was_overruled:
            # With a roomy budget, the tokens that led to this change might have been others.
            output.note_overruled(first)
        self._searched = first + len(tokens)
        self._restart(first)

    def _end_loop(self, sequence: Sequence, tracker: ValueTracker) -> bool:
        output = sequence.output
        for token in output.token_ids[self._repeats.count :]:
            self._repeats.add(token)
        found = None if output.finish_reason else self._repeats.cycle()
        if not found:
            return False
        cut = loops.find_cut(tracker, *found, self._source)
        if not cut:
            return False
        # A bound such as `minItems` may forbid the best place, so each later one is tried too.
        later = tracker.token_ends
        if cut.span.kind == "array":
            later = [item.end or 0 for item in tracker.members(cut.span)]
        positions = [cut.position, *(position for position in later if position > cut.position)]
        pointer, closers = cut.span.pointer, _CLOSERS[cut.span.kind]
        return any(self._end_with(sequence, tracker, pointer, position, closers) for position in positions)

    def _end_with(
        self,
        sequence: Sequence,
        tracker: ValueTracker,
        pointer: str | None,
        position: int,
        endings: list[str],
    ) -> bool:
        """Cuts the answer at a position, and adds the first of these texts that may stand there."""
        output, first = sequence.output, tracker.token_at(position)
        if first < (output.final_tokens or 0):
            return False
        kept = tracker.text(tracker.start_of(first), position)
        table = tokens_of(self._prompter.vocabulary)
        for ending in endings:
            text = kept + ending
            # The model's own way to split the text comes first, but a tokenizer may put a space in front.
            splits = [self._prompter.encode_text(text), table.tokenize(text.encode())]
            for tokens in splits if ending else [[table.ends[0]]]:
                spelled = b"".join(table.texts[token] or b"" for token in tokens)
                if spelled == text.encode() and may_replace(output, first, tokens):
                    self._rewrite(sequence, pointer, first, tokens)
                    return True
        return False


def may_replace(output: Output, first: int, tokens: list[int]) -> bool:
    """Whether these tokens may take the place of all from `first` on. It notes a refusal by the budget."""
    assert output.matcher
    trial = output.matcher.fork()
    trial.rollback(len(output.token_ids) - first)
    is_valid = all(map(without_budget(trial).advance, tokens))
    if is_valid and not all(map(trial.advance, tokens)):
        output.note_overruled(first)
        return False
    return is_valid
