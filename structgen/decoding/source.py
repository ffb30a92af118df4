"""Tells whether a value of an answer stands in the prompt, which is evidence that the value is real."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Sequence

from structgen.guides.vocabulary import Vocabulary

# So few characters are a part of some other word or number by chance.
_LONGEST_BY_CHANCE = 2
_WORD = re.compile(r"\d+|[^\W\d_]+")


def _letters(text: str) -> str:
    """Separators of thousands, line breaks and their escapes may differ between a prompt and an answer."""
    return re.sub(r"\\.|[\W_]", "", text).casefold()


def is_short(text: str) -> bool:
    return len(_letters(text)) <= _LONGEST_BY_CHANCE


def _words_of(text: str) -> list[str]:
    """The runs of letters and of digits, without case and without leading zeros."""
    return [word.lstrip("0") for word in _WORD.findall(text.casefold())]


class Source:
    """The text of one prompt. It is decoded only when it is needed, which for most answers is never."""

    def __init__(self, prompt: Sequence[int], vocabulary: Vocabulary) -> None:
        self._prompt, self._vocabulary = prompt, vocabulary

    @functools.cached_property
    def text(self) -> str:
        return self._vocabulary.decode(self._prompt)

    @functools.cached_property
    def _letters(self) -> str:
        return _letters(self.text)

    @functools.cached_property
    def _joined(self) -> str:
        """A copy may run words together where only a comma or a space parts them."""
        return re.sub(r"[,'\s]", "", self.text).casefold()

    @functools.cached_property
    def _words(self) -> set[str]:
        return set(_words_of(self.text))

    def has_piece(self, piece: str) -> bool:
        """Whether the prompt has this piece of JSON text, which may begin or end inside a word."""
        letters = _letters(piece)
        return letters in self._letters if letters else piece.strip('"') in json.dumps(self.text)

    def may_be_copied(self, text: str) -> bool:
        """Whether the prompt has this JSON number, or each word of this JSON string. It may be unfinished."""
        if not text.startswith('"'):
            return text.casefold() in self._joined
        words = _WORD.findall(re.sub(r"\\.", " ", text).casefold())
        return all(len(word) <= _LONGEST_BY_CHANCE or word in self._joined for word in words)

    def has_value(self, value: str) -> bool:
        """Whether the prompt has this value, or most of its words, as it has for a date in another format."""
        words = _words_of(value)
        if 2 * sum(word in self._words for word in words) > len(words):
            return True
        return not is_short(value) and _letters(value) in self._letters
