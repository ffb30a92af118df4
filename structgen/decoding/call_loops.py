"""Ends a reply that keeps repeating its tool calls, after the last call that was new."""

from __future__ import annotations

from structgen.compilers.interface import call_format
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.parts import usual
from structgen.decoding.output import Choices
from structgen.decoding.repair import may_replace
from structgen.decoding.sequence import Sequence
from structgen.guides.interface import tokens_of
from structgen.prompts.prompter import Prompter

CALLS_POINTER = "/calls"


class CallLoops:
    """Watches one sample. It takes the place of a `Repairer`, but never searches."""

    search = None

    def __init__(self, tools: Tools, prompter: Prompter) -> None:
        self._closing, self._prompter = usual(call_format(tools).closing), prompter
        self._has_cut = False

    def before_choice(self, sequence: Sequence, choices: Choices) -> Choices:
        return choices

    def review(self, sequence: Sequence) -> None:
        output, tracker = sequence.output, sequence.output.reply()
        assert tracker
        last, is_loop = tracker.last_new_call()
        if last is None or self._has_cut or not tracker.may_be_repeating():
            output.final_tokens = len(output.token_ids)
            return
        assert last.end is not None
        # A stream waits from here on, since these tokens may be taken back.
        first = min(tracker.token_at(last.end), len(output.token_ids))
        output.final_tokens = max(output.final_tokens or 0, first)
        if not is_loop or first < output.final_tokens:
            return
        text = tracker.pieces[first][: last.end - tracker.start_of(first)] + self._closing
        table = tokens_of(self._prompter.vocabulary)
        # The model's own way to split the text comes first, but a tokenizer may put a space in front.
        for tokens in (self._prompter.encode_text(text), table.tokenize(text.encode())):
            ending = [*tokens, table.ends[0]]
            if b"".join(map(table.shown, tokens)) == text.encode() and may_replace(output, first, ending):
                sequence.rewind(first)
                sequence.ahead, output.repaired[first], self._has_cut = ending, CALLS_POINTER, True
                return
