"""A model's tokens, as bytes, with the caches that all guides on them share."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen import _kernel
from structgen.errors import UsageError
from structgen.guides import tokenizers, warm_up

# Of the pickle.
FORMAT_VERSION = 1
DEFAULT_CACHE_BYTES = 256 << 20
MIN_CACHE_BYTES = 1 << 20
MAX_TOKEN_BYTES = 2048


class Vocabulary:
    """The bytes of each token, by id. `None` marks a special token, which no constraint allows.

    `drops_leading_space` is for SentencePiece, whose decoding drops a space at the start of the text.
    `cache_bytes` bounds the memory that all guides on this vocabulary use for states and masks.
    """

    def __init__(
        self,
        token_bytes: Sequence[bytes | None],
        eos_token_ids: int | Iterable[int],
        *,
        drops_leading_space: bool = False,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        self._texts = _checked_texts(token_bytes)
        ends = eos_token_ids if isinstance(eos_token_ids, Iterable) else [eos_token_ids]
        self._ends = tuple(dict.fromkeys(map(self._checked_id, ends)))
        if not self._ends:
            raise UsageError("a vocabulary needs an end token: pass eos_token_ids")
        if not isinstance(cache_bytes, int) or not MIN_CACHE_BYTES <= cache_bytes < 2**63:
            raise UsageError(
                f"cache_bytes must be a whole number from {MIN_CACHE_BYTES:,}, not {cache_bytes!r}"
            )
        for token in self._ends:
            self._texts[token] = None
        self._drops_space, self._cache_bytes = bool(drops_leading_space), cache_bytes
        self._words = (len(self._texts) + 31) // 32
        self._engine = _kernel.Engine(self._texts, list(self._ends), self._drops_space, cache_bytes)
        warm_up.run(self._engine, self._texts, self.new_mask())

    @classmethod
    def from_tokenizer(
        cls,
        tokenizer: Any,
        *,
        eos_token_ids: int | Iterable[int] | None = None,
        size: int | None = None,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> Vocabulary:
        """From a tokenizer of transformers, tokenizers, tiktoken, sentencepiece or mistral-common.

        `eos_token_ids` replaces the tokenizer's own end token. `size` is the width of the model's
        logits, where that differs from the number of tokens.
        """
        texts, ends, drops = tokenizers.read_tokenizer(tokenizer)
        if size is not None:
            texts = texts[:size] + [None] * (size - len(texts))
        chosen = ends if eos_token_ids is None else eos_token_ids
        return cls(texts, chosen, drops_leading_space=drops, cache_bytes=cache_bytes)

    def __len__(self) -> int:
        return len(self._texts)

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        return self._ends

    def new_mask(self, rows: int | None = None) -> NDArray[np.int32]:
        """A mask for `Matcher.fill_mask`, or with `rows` the masks for `fill_masks`."""
        return np.zeros(self._words if rows is None else (rows, self._words), np.int32)

    def decode(self, token_ids: Iterable[int]) -> str:
        """The text that a guide sees in these tokens. Special tokens add nothing."""
        data = b"".join(self._texts[self._checked_id(token)] or b"" for token in token_ids)
        return (data.removeprefix(b" ") if self._drops_space else data).decode(errors="replace")

    def _allow_only_ends(self, mask: NDArray[np.int32]) -> None:
        words = mask.view(np.uint32)
        words[:] = 0
        for token in self._ends:
            words[token // 32] |= np.uint32(1 << token % 32)

    def _checked_id(self, token: Any) -> int:
        try:
            number = operator.index(token)
        except TypeError:
            raise UsageError(f"a token id is an integer, not {token!r:.60}") from None
        if not 0 <= number < len(self._texts):
            raise UsageError(
                f"the token id {number} is outside the vocabulary, whose ids are 0 to {len(self) - 1}"
            )
        return number

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        # Of two tokens for one text, the later is the ordinary piece and the earlier a byte fallback.
        return {text: token for token, text in enumerate(self._texts) if text}

    def _tokenize(self, data: bytes) -> list[int]:
        """Byte-pair encoding, with ids as the merge order. It stops at what it can't spell."""
        ids, unknown = self._ids, len(self._texts)
        parts = [data[at : at + 1] for at in range(len(data))]
        ranks = [ids.get(data[at : at + 2], unknown) for at in range(len(data) - 1)]
        while ranks and (best := min(ranks)) < unknown:
            at = ranks.index(best)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
            del ranks[at]
            for near in range(max(at - 1, 0), min(at + 1, len(ranks))):
                ranks[near] = ids.get(parts[near] + parts[near + 1], unknown)
        tokens = [ids.get(part, unknown) for part in parts]
        return tokens[: tokens.index(unknown)] if unknown in tokens else tokens

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "token_bytes": self._texts,
            "eos_token_ids": self._ends,
            "drops_leading_space": self._drops_space,
            "cache_bytes": self._cache_bytes,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        arguments = dict(state)
        if (version := arguments.pop("version")) != FORMAT_VERSION:
            raise UsageError(f"this vocabulary was stored in format {version}. Upgrade structgen to read it.")
        Vocabulary.__init__(self, **arguments)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens, ending with {list(self._ends)}>"


def _checked_texts(token_bytes: Sequence[bytes | None]) -> list[bytes | None]:
    if not isinstance(token_bytes, Iterable) or isinstance(token_bytes, dict | str | bytes):
        raise UsageError(
            "token_bytes is a list of each token's bytes. For a tokenizer, use Vocabulary.from_tokenizer."
        )
    texts = list(token_bytes)
    for token, text in enumerate(texts):
        if text is not None and not (isinstance(text, bytes) and len(text) <= MAX_TOKEN_BYTES):
            raise UsageError(
                f"token {token} must be None or at most {MAX_TOKEN_BYTES} bytes, not {text!r:.60}"
            )
    return texts
