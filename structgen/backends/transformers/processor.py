"""A logits processor for transformers' own `generate`."""

from __future__ import annotations

import threading
import warnings
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from structgen.backends.distributions import budget_overrules
from structgen.backends.follower import Follower
from structgen.backends.hooks import apply_leaving_a_token
from structgen.backends.transformers.call import GenerateCall, enclosing_call
from structgen.errors import BudgetWarning, UsageError
from structgen.guides.guide import Guide
from structgen.guides.matcher import Matcher, fill_masks

if TYPE_CHECKING:
    from torch import Tensor

_BANNED = float("-inf")
# The number of its guide, and its generated tokens.
_Row = tuple[int, tuple[int, ...]]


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
        for item in self._guides:
            item.matcher(max_tokens)  # refuses now what can't fit
        self._local = threading.local()

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        call = enclosing_call()
        run: _Run | None = getattr(self._local, "run", None)
        if run is None or not run.goes_on(call, input_ids):
            run = self._local.run = _Run(self._guides, self._max_tokens, call, input_ids)
        if call and call.is_draft and not run.has_prompts(input_ids):
            return scores  # an assistant with a tokenizer of its own; its drafts are checked later
        was_forced = run.forced
        masked = run.mask(input_ids, scores, is_draft=bool(call and call.is_draft))
        if run.forced and not was_forced:
            message = (
                "the token limit is closing an output early. It is valid, but its content may be cut short."
            )
            warnings.warn(BudgetWarning(message), stacklevel=2)
        return masked

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._guides, self._max_tokens)


def _restore(guides: list[Guide], max_tokens: int | None) -> TransformersLogitsProcessor:
    return TransformersLogitsProcessor(guides, max_tokens=max_tokens)


class _Run:
    """One call of `generate`. Rows are known by their tokens, since beams change places unannounced."""

    def __init__(
        self, guides: list[Guide], max_tokens: int | None, call: GenerateCall | None, input_ids: Tensor
    ) -> None:
        self.guides, self.vocabulary = guides, guides[0].vocabulary
        self.config = weakref.ref(call.config) if call else None
        self.prompts = (call.prompts if call else input_ids).clone()
        if len(self.prompts) % len(guides):
            raise UsageError(
                f"{len(guides)} guides don't fit a batch of {len(self.prompts)} rows: give one per prompt"
            )
        self.max_tokens, self.max_length = max_tokens, call.config.max_length if call else None
        if call:
            self._check_stop_tokens(call.config.eos_token_id)
        self.forced = False
        self.longest = self.prompts.shape[1]
        self._begin(self.prompts.shape[1])

    def _begin(self, start: int) -> None:
        self.start = start
        room = None if self.max_length is None else self.max_length - start
        budget = min((limit for limit in (self.max_tokens, room) if limit is not None), default=None)
        self.followers: dict[_Row, Follower] = {
            (number, ()): Follower(guide._matcher_within(budget)) for number, guide in enumerate(self.guides)
        }

    def _check_stop_tokens(self, stops: Any) -> None:
        stops = [] if stops is None else [stops] if isinstance(stops, int) else list(map(int, stops))
        texts = self.vocabulary._texts
        if cutting := [token for token in stops if token < len(texts) and texts[token]]:
            raise UsageError(
                f"generate stops at the tokens {cutting}, which the guide takes for text.\n"
                f"Make the vocabulary with eos_token_ids={stops}."
            )

    def has_prompts(self, input_ids: Tensor) -> bool:
        prompts = self.prompts.to(input_ids.device)
        return input_ids[:, : prompts.shape[1]].equal(prompts)

    def goes_on(self, call: GenerateCall | None, input_ids: Tensor) -> bool:
        if call or self.config:
            return bool(call and self.config and self.config() is call.config)
        # In a loop of the user's own, a run grows by a token at a time.
        return self.has_prompts(input_ids) and input_ids.shape[1] <= self.longest + 1

    def _follow(self, input_ids: Tensor) -> list[Matcher | None]:
        rows = input_ids[:, self.start :].tolist()
        keys = [(row * len(self.guides) // len(rows), tuple(tokens)) for row, tokens in enumerate(rows)]
        followers: dict[_Row, Follower] = {}
        for number, tokens in keys:
            nearest = self.followers.get((number, tokens[:-1]))
            if nearest is None:
                nearest = next(follower for key, follower in self.followers.items() if key[0] == number)
            followers[number, tokens] = nearest.fork()
        self.followers, self.longest = followers, max(self.longest, input_ids.shape[1])
        return [followers[key].follow(tokens) for key, tokens in zip(keys, rows, strict=True)]

    def _is_forced_opening(self, input_ids: Tensor, scores: Tensor) -> bool:
        """BART and its kin start each output with a special token, by banning all others."""
        if input_ids.shape[1] != self.start or int((scores[0] > _BANNED).sum()) != 1:
            return False
        token = int(scores[0].argmax())
        return token not in self.vocabulary.eos_token_ids and self.vocabulary._texts[token : token + 1] == [
            None
        ]

    def mask(self, input_ids: Tensor, scores: Tensor, is_draft: bool) -> Tensor:
        if self._is_forced_opening(input_ids, scores):
            self._begin(self.start + 1)
            return scores
        if input_ids.shape[1] < self.start:
            return scores
        width = scores.shape[1]
        if any(self.vocabulary._texts[width:]) or max(self.vocabulary.eos_token_ids) >= width:
            raise UsageError(
                f"the model has {width} logits, but the vocabulary has {len(self.vocabulary)} tokens.\n"
                f"Use the model's own tokenizer, with Vocabulary.from_tokenizer(tokenizer, size={width})."
            )
        matchers = self._follow(input_ids)
        masks = self.vocabulary.new_mask(len(matchers))
        narrowed = fill_masks(matchers, masks)
        for row, matcher in enumerate(matchers):
            if matcher is None:  # an empty row would crash sampling
                masks[row] = self.vocabulary._end_mask
        masked = scores.clone()  # the original is what `output_logits` returns
        apply_leaving_a_token(masked, masks, list(range(len(masks))))
        for row in () if is_draft or self.forced else narrowed:
            if (matcher := matchers[row]) and budget_overrules(matcher, scores[row], masked[row]):
                self.forced = True
        return masked
