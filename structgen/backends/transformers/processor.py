"""A logits processor for transformers' own `generate`."""

from __future__ import annotations

import math
import threading
import warnings
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from structgen.backends.transformers.call import GenerateCall, enclosing_call
from structgen.decoding.logits import budget_overrules
from structgen.decoding.torch_logits import TorchLogits
from structgen.errors import BudgetWarning, UsageError
from structgen.guides.guide import Guide
from structgen.guides.interface import matcher_within, tokens_of
from structgen.guides.matcher import Matcher
from structgen.hooks.follower import FollowerTable, raise_failure

if TYPE_CHECKING:
    from torch import Tensor


class TransformersLogitsProcessor:
    """Pass it as `model.generate(..., logits_processor=[processor])`, in any number of calls.

    `guide` may be a list, with one for each prompt. Outputs end within the call's own
    `max_new_tokens`, or within `max_tokens` if that is less.
    """

    def __init__(self, guide: Guide | Sequence[Guide], *, max_tokens: int | None = None) -> None:
        self._guides = list(guide) if isinstance(guide, Sequence) else [guide]
        if not self._guides or not all(isinstance(item, Guide) for item in self._guides):
            raise UsageError(
                "the processor takes a guide, or a list of them: use structgen.compile(output, vocabulary)"
            )
        if len({len(item.vocabulary) for item in self._guides}) > 1:
            raise UsageError("the guides of one processor must be compiled for one vocabulary")
        self._max_tokens = max_tokens
        # A guide that can't fit in `max_tokens` is refused now, and not in the middle of a call.
        for item in self._guides:
            item.matcher(max_tokens)
        self._local = threading.local()

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        call = enclosing_call()
        run: _Run | None = getattr(self._local, "run", None)
        if run is None or not run.goes_on(call, input_ids):
            run = self._local.run = _Run(self._guides, self._max_tokens, call, input_ids)
        if call and call.is_draft and not run.has_prompts(input_ids):
            # This assistant has a tokenizer of its own. Its drafts are checked when the model reads them.
            return scores
        was_overruled = run.is_overruled
        masked = run.mask(input_ids, scores, is_draft=bool(call and call.is_draft))
        if run.is_overruled and not was_overruled:
            message = (
                "the token limit is closing an output early. It is valid, but its content may be cut short."
            )
            warnings.warn(BudgetWarning(message), stacklevel=2)
        return masked

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._guides, self._max_tokens)


def _restore(guides: list[Guide], max_tokens: int | None) -> TransformersLogitsProcessor:
    """Stored pickles name this function, so it keeps its name and place."""
    return TransformersLogitsProcessor(guides, max_tokens=max_tokens)


class _Run:
    """The state of one call of `generate`."""

    def __init__(
        self, guides: list[Guide], max_tokens: int | None, call: GenerateCall | None, input_ids: Tensor
    ) -> None:
        self.guides, self.vocabulary = guides, guides[0].vocabulary
        self.texts = tokens_of(self.vocabulary).texts
        self.config = weakref.ref(call.config) if call else None
        self.prompts = (call.prompts if call else input_ids).clone()
        if len(self.prompts) % len(guides):
            raise UsageError(
                f"{len(guides)} guides don't fit a batch of {len(self.prompts)} rows: give one per prompt"
            )
        self.max_tokens, self.max_length = max_tokens, call.config.max_length if call else None
        if call:
            self._check_stop_tokens(call.config.eos_token_id)
        self.is_overruled = False
        self.longest = self.prompts.shape[1]
        self._begin(self.prompts.shape[1])

    def _begin(self, start: int) -> None:
        """Starts to constrain the tokens from this column on."""
        self.start = start
        room = None if self.max_length is None else self.max_length - start
        budget = min((limit for limit in (self.max_tokens, room) if limit is not None), default=None)
        self.first_matchers = [matcher_within(guide, budget) for guide in self.guides]
        self.table = FollowerTable(self.vocabulary, on_failure=raise_failure)

    def _check_stop_tokens(self, stops: Any) -> None:
        if stops is None:
            return
        stops = [stops] if isinstance(stops, int) else list(map(int, stops))
        if cutting := [token for token in stops if token < len(self.texts) and self.texts[token]]:
            raise UsageError(
                f"generate stops at the tokens {cutting}, which the guide takes for text.\n"
                f"Make the vocabulary with eos_token_ids={stops}."
            )

    def has_prompts(self, input_ids: Tensor) -> bool:
        prompts = self.prompts.to(input_ids.device)
        return input_ids[:, : prompts.shape[1]].equal(prompts)

    def goes_on(self, call: GenerateCall | None, input_ids: Tensor) -> bool:
        """Whether these rows belong to this run, and not to a new one."""
        if call or self.config:
            return bool(call and self.config and self.config() is call.config)
        # In a loop of the user's own, a run grows by a token at a time.
        return self.has_prompts(input_ids) and input_ids.shape[1] <= self.longest + 1

    def _follow(self, input_ids: Tensor) -> dict[int, Matcher | None]:
        """Beams change rows unannounced. A row's follower then rewinds, and replays the new tokens."""
        self.longest = max(self.longest, input_ids.shape[1])
        rows, matchers = input_ids[:, self.start :].tolist(), {}
        for row, tokens in enumerate(rows):
            number = row * len(self.guides) // len(rows)
            follower = self.table.find_or_add((row, number), self.first_matchers[number].fork)
            matchers[row] = follower.follow(tokens)
        return matchers

    def _is_fixed_opening(self, input_ids: Tensor, scores: Tensor) -> bool:
        """BART and its kin start each output with a special token, by banning all others."""
        if input_ids.shape[1] != self.start or int((scores[0] > -math.inf).sum()) != 1:
            return False
        token = int(scores[0].argmax())
        is_special = token < len(self.texts) and self.texts[token] is None
        return is_special and token not in self.vocabulary.eos_token_ids

    def mask(self, input_ids: Tensor, scores: Tensor, is_draft: bool) -> Tensor:
        if self._is_fixed_opening(input_ids, scores):
            self._begin(self.start + 1)
            return scores
        if input_ids.shape[1] < self.start:
            return scores
        width = scores.shape[1]
        if any(self.texts[width:]) or max(self.vocabulary.eos_token_ids) >= width:
            raise UsageError(
                f"the model has {width} logits, but the vocabulary has {len(self.vocabulary)} tokens.\n"
                f"Use the model's own tokenizer, with Vocabulary.from_tokenizer(tokenizer, size={width})."
            )
        matchers = self._follow(input_ids)
        # The original scores stay as they are, since `output_logits` returns them.
        masked = scores.clone()
        narrowed = self.table.mask(masked, matchers)
        if not is_draft and not self.is_overruled:
            self.is_overruled = any(
                budget_overrules(matcher, TorchLogits(scores[row]), TorchLogits(masked[row]))
                for row in narrowed
                if (matcher := matchers[row])
            )
        return masked
