"""A matcher follows one output through a guide, and says which tokens may come next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from structgen import _kernel
from structgen.errors import StructgenError, UsageError
from structgen.guides.vocabulary import Vocabulary

# Only the last tokens of a forced text are checked for a longer token that could replace them. One that
# starts further back is too rare to wait for.
_HELD_BACK_TOKENS = 2


class Matcher:
    """Follows one sequence, token by token. Get one from `Guide.matcher`."""

    __slots__ = ("_sequence", "_vocabulary")

    def __init__(self, sequence: _kernel.Sequence, vocabulary: Vocabulary) -> None:
        self._sequence, self._vocabulary = sequence, vocabulary

    def fill_mask(self, mask: Any) -> bool:
        """Writes the allowed tokens into a numpy or torch `int32[ceil(len(vocabulary) / 32)]`.

        Token t is bit t % 32 of word t // 32. Returns whether `max_tokens` took any token away.
        """
        try:
            return self._sequence.fill_mask(mask)
        except (TypeError, ValueError, BufferError):
            pass
        try:
            return self._sequence.fill_mask(mask.numpy())
        except (TypeError, ValueError, BufferError, AttributeError, RuntimeError):
            raise wrong_mask(mask, (self._vocabulary._table.mask_words,)) from None

    def advance(self, token_id: int) -> bool:
        """Takes a token. If the mask forbids it, returns False and changes nothing."""
        try:
            return self._sequence.advance(token_id)
        except (TypeError, IndexError):
            return self._sequence.advance(self._vocabulary._table.checked_id(token_id))

    def rollback(self, n: int = 1) -> None:
        """Takes back the last `n` tokens, and returns them to the budget."""
        taken = self._sequence.length()
        if not hasattr(n, "__index__") or not 0 <= n <= taken:
            raise UsageError(f"can't roll back {n!r} tokens: this matcher has taken {taken}")
        self._sequence.rollback(int(n))

    def fork(self) -> Matcher:
        """An independent copy, made in constant time."""
        return Matcher(self._sequence.fork(), self._vocabulary)

    def _without_budget(self) -> Matcher:
        return Matcher(self._sequence.with_budget(_kernel.NO_LIMIT), self._vocabulary)

    def __copy__(self) -> Matcher:
        return self.fork()

    def __deepcopy__(self, memo: Any) -> Matcher:
        return self.fork()

    @property
    def is_complete(self) -> bool:
        """Whether the text so far satisfies the constraint, so that an end token is allowed."""
        return self._sequence.complete()

    @property
    def is_finished(self) -> bool:
        """Whether it has taken an end token. From then on, only end tokens are allowed."""
        return self._sequence.finished()

    def forced_tokens(self) -> list[int]:
        """Tokens for the text that must come next, less any that a longer token could replace."""
        text = self._sequence.forced_text()
        return self._certain(text, self._vocabulary._table.tokenize(text))

    def _certain(self, text: bytes, tokens: list[int]) -> list[int]:
        """The first tokens of the forced text, up to one that the text after it could make longer."""
        starts = [0]
        for token in tokens:
            starts.append(starts[-1] + len(self._vocabulary._table.texts[token] or b""))
        last = range(max(len(tokens) - _HELD_BACK_TOKENS, 0), len(tokens))
        count = next((i for i in last if self._sequence.spans(text, starts[i])), len(tokens))
        # A tight budget may insist on a tokenization with fewer tokens.
        trial = self._sequence.fork()
        count = next((i for i in range(count) if not trial.advance(tokens[i])), count)
        return tokens[:count]


def fill_masks(matchers: Sequence[Matcher | None], masks: Any, *, threads: int = 1) -> list[int]:
    """Fills a row of `masks` for each matcher, without the GIL. `None` allows every token.

    Returns the rows from which `max_tokens` took a token away.
    """
    if not isinstance(threads, int) or threads < 1:
        raise UsageError(f"threads must be 1 or more, not {threads!r}")
    try:
        sequences = [None if matcher is None else matcher._sequence for matcher in matchers]
    except (AttributeError, TypeError):
        raise UsageError("fill_masks takes a list of matchers, with None for a row that is free") from None
    shape = getattr(masks, "shape", (0,))
    words = next(
        (matcher._vocabulary._table.mask_words for matcher in matchers if matcher), shape[-1] if shape else 0
    )
    try:
        array = masks.numpy() if hasattr(masks, "numpy") else masks
        ours = [sequence if type(sequence) is _kernel.Sequence else None for sequence in sequences]
        narrowed = _kernel.fill_masks(ours, array, words, min(threads, 1024))
        # The kernel has left the rows of other engines free, so they are filled here.
        if ours != sequences:
            for row, sequence in enumerate(sequences):
                if sequence is not ours[row] and sequence:
                    sequence.fill_mask(array[row])
        return narrowed
    except (TypeError, ValueError, BufferError):
        raise wrong_mask(masks, (len(sequences), words)) from None


def refused_own_token(token_id: int) -> StructgenError:
    """The error for a matcher that contradicts its mask. To go on would spoil the output."""
    return StructgenError(
        f"the matcher refused token {token_id}, which its own mask allowed, so the output was stopped.\n"
        "This is a fault in structgen. Please report it, with the constraint and the tokenizer."
    )


def wrong_mask(mask: Any, shape: tuple[int, ...]) -> UsageError:
    found = type(mask).__name__
    if hasattr(mask, "shape") and hasattr(mask, "dtype"):
        found = f"{mask.dtype} of shape {tuple(mask.shape)} on {getattr(mask, 'device', 'cpu')}"
    return UsageError(
        f"the mask must be a writable, contiguous int32 array of shape {shape} on the CPU, not {found}.\n"
        "Make one with vocabulary.new_mask()."
    )
