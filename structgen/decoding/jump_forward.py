"""Jump-forward writes the text that a constraint forces, without asking the model for it."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from structgen.decoding.output import Output
from structgen.decoding.sequence import Sequence
from structgen.guides.interface import certain_tokens, forced_text, tokens_of, vocabulary_of, without_budget
from structgen.guides.matcher import Matcher
from structgen.prompts.prompter import Prompter

# How a tokenizer splits a text depends on the few tokens just before it.
_CONTEXT_TOKENS = 2


def look_ahead(sequence: Sequence, prompter: Prompter, always_asks: bool = False) -> None:
    """Finds the next tokens that need no choice, so that one pass can read them all.

    They are taken at once, unless their logits are needed. `always_asks` says that they are.
    """
    output, request = sequence.output, sequence.output.request
    if not output.matcher or output.finish_reason or request.beams or not request.jump_forward:
        return
    usual = forced_tokens(without_budget(output.matcher), output.token_ids, prompter.encode_text)
    after = output.matcher.fork()
    forced = list(itertools.takewhile(after.advance, usual))
    if len(forced) < len(usual):
        # The budget insists on a spelling with fewer tokens, after which the model may go on otherwise.
        output.note_overruled(len(output.token_ids) + len(forced))
    is_the_end = _can_only_end(after)
    repair_is_over = is_the_end and request.repairs and not _may_be_inside_a_value(output)
    if always_asks or request.wants_logprobs or (request.repairs and not repair_is_over):
        sequence.ahead = forced
        return
    for token in forced:
        output.take(token)
    if is_the_end and not output.finish_reason:
        output.take(prompter.vocabulary.eos_token_ids[0])


def _can_only_end(matcher: Matcher) -> bool:
    """Whether the constraint, whatever the budget, allows nothing but an end token."""
    if not matcher.is_complete:
        return False
    vocabulary = vocabulary_of(matcher)
    mask = vocabulary.new_mask()
    without_budget(matcher).fill_mask(mask)
    return np.array_equal(mask, tokens_of(vocabulary).end_mask)


def _may_be_inside_a_value(output: Output) -> bool:
    """The model may take the comma after a number for a separator of thousands."""
    tracker = output.values()
    if not tracker or not tracker.open:
        return False
    return tracker.open[-1].is_scalar or tracker.text(tracker.length - 1) == ","


def forced_tokens(matcher: Matcher, before: list[int], encode: Callable[[str], list[int]]) -> list[int]:
    """The tokens of the forced text, split as the model's own tokenizer would split it after `before`."""
    forced = forced_text(matcher)
    if not forced:
        return []
    texts = tokens_of(vocabulary_of(matcher)).texts
    context = b"".join(texts[token] or b"" for token in before[-_CONTEXT_TOKENS:])
    for start in (context, b""):
        try:
            tokens = encode((start + forced).decode())
        except UnicodeDecodeError:
            continue
        # The tokens are counted from the end, since a tokenizer may put a space in front.
        count = length = 0
        while length < len(forced) and count < len(tokens):
            count += 1
            length += len(texts[tokens[-count]] or b"")
        tail = tokens[len(tokens) - count :]
        if all(texts[token] for token in tail) and b"".join(texts[token] or b"" for token in tail) == forced:
            return certain_tokens(matcher, forced, tail)
    return matcher.forced_tokens()
