"""A model's tokens, as bytes, with the caches that all guides on them share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen import _kernel
from structgen.errors import UsageError
from structgen.guides import tokenizers, warm_up
from structgen.guides.token_table import TokenTable

# The version of a pickled vocabulary.
FORMAT_VERSION = 1
DEFAULT_CACHE_BYTES = 256 << 20
MIN_CACHE_BYTES = 1 << 20


class Vocabulary:
    """The bytes of each token, by id. `None` marks a special token, which a constraint must name.

    `special_tokens` maps the names of those to their ids.
    `drops_leading_space` is for SentencePiece, whose decoding drops a space at the start of the text.
    `cache_bytes` bounds the memory that all guides on this vocabulary use for states and masks.
    """

    def __init__(
        self,
        token_bytes: Sequence[bytes | None],
        eos_token_ids: int | Iterable[int],
        *,
        special_tokens: Mapping[str, int] | None = None,
        drops_leading_space: bool = False,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        ends = eos_token_ids if isinstance(eos_token_ids, Iterable) else [eos_token_ids]
        self._table = table = TokenTable(token_bytes, ends, special_tokens or {}, bool(drops_leading_space))
        if not isinstance(cache_bytes, int) or not MIN_CACHE_BYTES <= cache_bytes < 2**63:
            raise UsageError(
                f"cache_bytes must be a whole number from {MIN_CACHE_BYTES:,}, not {cache_bytes!r}"
            )
        self._cache_bytes = cache_bytes
        self._index = _kernel.TokenIndex(table.spellings(), list(table.ends), table.drops_space, cache_bytes)
        warm_up.run(self._index, table.texts, self.new_mask())

    @classmethod
    def from_tokenizer(
        cls,
        tokenizer: Any,
        *,
        eos_token_ids: int | Iterable[int] | None = None,
        size: int | None = None,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> Vocabulary:
        """From transformers, tokenizers, tiktoken, sentencepiece, mistral-common or llama-cpp-python.

        `eos_token_ids` replaces the tokenizer's own end token. `size` is the width of the model's
        logits, where that differs from the number of tokens.
        """
        texts, ends, names, drops = tokenizers.read_tokenizer(tokenizer)
        if size is not None:
            texts = texts[:size] + [None] * (size - len(texts))
        chosen = ends if eos_token_ids is None else eos_token_ids
        names = {name: token for name, token in names.items() if token < len(texts)}
        return cls(texts, chosen, special_tokens=names, drops_leading_space=drops, cache_bytes=cache_bytes)

    def __len__(self) -> int:
        return len(self._table.texts)

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        return self._table.ends

    def new_mask(self, rows: int | None = None) -> NDArray[np.int32]:
        """A mask for `Matcher.fill_mask`, or with `rows` the masks for `fill_masks`."""
        words = self._table.mask_words
        return np.zeros(words if rows is None else (rows, words), np.int32)

    def decode(self, token_ids: Iterable[int], *, show_special: bool = False) -> str:
        """The text that a guide sees in these tokens.

        An end token adds nothing. Another special token adds its name if `show_special` is set.
        """
        table = self._table
        tokens = map(table.checked_id, token_ids)
        data = b"".join(table.shown(token) if show_special else table.texts[token] or b"" for token in tokens)
        return (data.removeprefix(b" ") if table.drops_space else data).decode(errors="replace")

    def _arguments(self) -> dict[str, Any]:
        """The keywords that make this vocabulary again."""
        return {
            "token_bytes": self._table.texts,
            "eos_token_ids": self._table.ends,
            "special_tokens": self._table.specials,
            "drops_leading_space": self._table.drops_space,
            "cache_bytes": self._cache_bytes,
        }

    def __getstate__(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **self._arguments()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        arguments = dict(state)
        if (version := arguments.pop("version")) != FORMAT_VERSION:
            raise UsageError(f"this vocabulary was stored in format {version}. Upgrade structgen to read it.")
        Vocabulary.__init__(self, **arguments)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens, ending with {list(self._table.ends)}>"
