"""The bytes and names of a vocabulary's tokens, with the lookups that other layers need."""

from __future__ import annotations

import operator
import re
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.compilers.token_bytes import TokenBytes, unnamed
from structgen.errors import UsageError

MAX_TOKEN_BYTES = 2048

# For the kernel, a special token is its id in eight octal digits, written in bytes that no UTF-8 text has.
_SPECIAL_DIGITS = bytes.maketrans(b"01234567", bytes(range(0xF8, 0x100)))
_SPECIAL_BYTE = re.compile(b"[\xf8-\xff]")


class TokenTable:
    """The inside of a `Vocabulary`, which users don't see. Get it with `interface.tokens_of`."""

    def __init__(
        self,
        token_bytes: Sequence[bytes | None],
        ends: Iterable[int],
        special_tokens: Mapping[str, int],
        drops_space: bool,
    ) -> None:
        # Each token's bytes, or None for a special token.
        self.texts = _checked_texts(token_bytes)
        self.ends = tuple(dict.fromkeys(map(self.checked_id, ends)))
        if not self.ends:
            raise UsageError("a vocabulary needs an end token: pass eos_token_ids")
        for token in self.ends:
            self.texts[token] = None
        # Whether decoding drops a space at the start of the text, as SentencePiece does.
        self.drops_space = drops_space
        self.mask_words = (len(self.texts) + 31) // 32
        named = {name: self.checked_id(token) for name, token in special_tokens.items()}
        self.specials = {name: token for name, token in named.items() if self.texts[token] is None}
        self.names = {token: name for name, token in self.specials.items()}
        self.spelling = _Spelling(self)
        self.end_mask = self.mask_of(self.ends)
        # These two take a while to make, and many programs never need them.
        self._ids: dict[bytes, int] | None = None
        self._text_mask: NDArray[np.int32] | None = None

    @property
    def ids(self) -> dict[bytes, int]:
        """Each token's id, by its bytes."""
        if self._ids is None:
            # Of two tokens for one text, the later is the ordinary piece and the earlier a byte fallback.
            self._ids = {text: token for token, text in enumerate(self.texts) if text}
        return self._ids

    @property
    def text_mask(self) -> NDArray[np.int32]:
        """The mask of all tokens but the special ones. No host ends an output at any of them."""
        if self._text_mask is None:
            self._text_mask = self.mask_of([token for token, text in enumerate(self.texts) if text])
        return self._text_mask

    def mask_of(self, tokens: Sequence[int]) -> NDArray[np.int32]:
        bits = np.zeros(self.mask_words * 32, np.bool_)
        bits[np.asarray(tokens, np.intp)] = True
        return np.packbits(bits, bitorder="little").view("<i4").astype(np.int32, copy=False)

    def checked_id(self, token: Any) -> int:
        """A token id from a user, as an int."""
        try:
            number = operator.index(token)
        except TypeError:
            raise UsageError(f"a token id is an integer, not {token!r:.60}") from None
        if not 0 <= number < len(self.texts):
            raise UsageError(
                f"the token id {number} is outside the vocabulary, whose ids are 0 to {len(self.texts) - 1}"
            )
        return number

    def shown(self, token: int) -> bytes:
        """What a token adds to a constrained output's text: its bytes, or a special token's name."""
        if (text := self.texts[token]) is not None:
            return text
        return b"" if token in self.ends else self.names.get(token, unnamed(token)).encode()

    def spellings(self) -> list[bytes | None]:
        """Every token's bytes for the kernel. One that holds a byte that no UTF-8 has is left out."""
        find = _SPECIAL_BYTE.search
        spellings: list[bytes | None] = []
        for token, text in enumerate(self.texts):
            if text is None:
                spellings.append(_special(token))
            else:
                spellings.append(text if text.isascii() or not find(text) else None)
        return spellings

    def tokenize(self, data: bytes) -> list[int]:
        """Byte-pair encoding, with ids as the merge order. It stops at the first byte that has no token."""
        ids, unknown = self.ids, len(self.texts)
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


class _Spelling(TokenBytes):
    """Spells the tokens of one vocabulary."""

    def __init__(self, table: TokenTable) -> None:
        super().__init__(table.specials, table.ends, len(table.texts))
        # The table holds this object, and a cycle would keep a large vocabulary alive after its last use.
        self._table = weakref.proxy(table)

    def __call__(self, name: str | int) -> bytes | None:
        if isinstance(name, str) and name not in self.specials:
            return name.encode() if name.encode() in self._table.ids else None
        token = self.specials[name] if isinstance(name, str) else name
        if token >= len(self._table.texts) or token in self.ends:
            return None
        text: bytes | None = self._table.texts[token]
        if text is None:
            return _special(token)
        return text if text.decode(errors="ignore").encode() == text else None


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
