"""A model's tokens, as bytes, with the caches that all guides on them share."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen import _kernel
from structgen.compilers.base import unnamed
from structgen.errors import UsageError
from structgen.guides import tokenizers, warm_up

# Of the pickle.
FORMAT_VERSION = 1
DEFAULT_CACHE_BYTES = 256 << 20
MIN_CACHE_BYTES = 1 << 20
MAX_TOKEN_BYTES = 2048

# For the kernel, a special token is its id in eight octal digits, as bytes that no UTF-8 has.
_SPECIAL_DIGITS = bytes.maketrans(b"01234567", bytes(range(0xF8, 0x100)))
_SPECIAL_BYTE = re.compile(b"[\xf8-\xff]")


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
        named = {name: self._checked_id(token) for name, token in (special_tokens or {}).items()}
        self._specials = {name: token for name, token in named.items() if self._texts[token] is None}
        self._names = {token: name for name, token in self._specials.items()}
        self._engine = _kernel.Engine(self._spellings(), list(self._ends), self._drops_space, cache_bytes)
        warm_up.run(self._engine, self._texts, self.new_mask())

    def _spellings(self) -> list[bytes | None]:
        find = _SPECIAL_BYTE.search
        return [
            _special(token) if text is None else None if not text.isascii() and find(text) else text
            for token, text in enumerate(self._texts)
        ]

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
        texts, ends, names, drops = tokenizers.read_tokenizer(tokenizer)
        if size is not None:
            texts = texts[:size] + [None] * (size - len(texts))
        chosen = ends if eos_token_ids is None else eos_token_ids
        names = {name: token for name, token in names.items() if token < len(texts)}
        return cls(texts, chosen, special_tokens=names, drops_leading_space=drops, cache_bytes=cache_bytes)

    def __len__(self) -> int:
        return len(self._texts)

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        return self._ends

    def new_mask(self, rows: int | None = None) -> NDArray[np.int32]:
        """A mask for `Matcher.fill_mask`, or with `rows` the masks for `fill_masks`."""
        return np.zeros(self._words if rows is None else (rows, self._words), np.int32)

    def decode(self, token_ids: Iterable[int], *, show_special: bool = False) -> str:
        """The text that a guide sees in these tokens. An end token adds nothing.

        Nor does another special token, unless `show_special` asks for its name.
        """
        tokens = map(self._checked_id, token_ids)
        data = b"".join(self._shown(token) if show_special else self._texts[token] or b"" for token in tokens)
        return (data.removeprefix(b" ") if self._drops_space else data).decode(errors="replace")

    def _shown(self, token: int) -> bytes:
        if (text := self._texts[token]) is not None:
            return text
        return b"" if token in self._ends else self._names.get(token, unnamed(token)).encode()

    def _token_bytes(self, name: str | int) -> bytes | None:
        """For compilers. A token that is not special stands for its text."""
        if isinstance(name, str) and name not in self._specials:
            return name.encode() if name.encode() in self._ids else None
        token = self._specials[name] if isinstance(name, str) else name
        if token >= len(self) or token in self._ends:
            return None
        if (text := self._texts[token]) is None:
            return _special(token)
        return text if text.decode(errors="ignore").encode() == text else None

    @cached_property
    def _text_mask(self) -> NDArray[np.int32]:
        """All tokens but the special ones, so that no host stops at any."""
        return self._mask_of([token for token, text in enumerate(self._texts) if text])

    @cached_property
    def _end_mask(self) -> NDArray[np.int32]:
        return self._mask_of(self._ends)

    def _mask_of(self, tokens: Sequence[int]) -> NDArray[np.int32]:
        bits = np.zeros(self._words * 32, np.bool_)
        bits[np.asarray(tokens, np.intp)] = True
        return np.packbits(bits, bitorder="little").view("<i4").astype(np.int32, copy=False)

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
            "special_tokens": self._specials,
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


def _special(token: int) -> bytes:
    return (b"%08o" % token).translate(_SPECIAL_DIGITS)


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
