"""Marks where a quote may start and end in a text: between words, and never inside a visible character.

A regex would take a hundred times as long as the rest of a first mask. So each character is classified once
in a process, and a text is then marked with a few operations on arrays.
"""

from __future__ import annotations

import sys

import numpy as np

# These are the bits of a mark. The kernel's `SpanRules` has the same ones.
MAY_START, MAY_END, BLANK = 1, 2, 4
# These are the bits of a character's class, with `BLANK`. Every class has `_KNOWN`, so 0 means "unseen".
_WORD, _ATTACHED, _JOINER, _FLAG, _KNOWN = 8, 16, 32, 64, 128

# These scripts put no spaces between words. Korean does, but it joins a particle to the name before it.
_UNSPACED = (
    "Han",
    "Hiragana",
    "Katakana",
    "Hangul",
    "Bopomofo",
    "Yi",
    "Thai",
    "Lao",
    "Khmer",
    "Myanmar",
    "Tibetan",
)
_PATTERNS = {
    _WORD: r"(?![" + "".join(rf"\p{{scx={script}}}" for script in _UNSPACED) + r"])[\p{L}\p{N}_]",
    # An accent, a skin tone or a soft hyphen belongs to the character before it.
    _ATTACHED: r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}\p{M}\xad]",
    _JOINER: "\u200d",
    # A flag is a pair of these.
    _FLAG: r"\p{Regional_Indicator}",
}
_classes = np.zeros(sys.maxunicode + 1, np.uint8)


def _class_of(character: str) -> int:
    import regex  # The import is slow, and `import structgen` loads this module.

    bits = sum(bit for bit, pattern in _PATTERNS.items() if regex.match(pattern, character))
    return _KNOWN | bits | (BLANK if character.isspace() else 0)


def _classes_in(text: str) -> np.ndarray:
    codes = np.frombuffer(text.encode("utf-32-le"), "<u4")
    classes = _classes.take(codes, mode="clip")
    if not classes.all():
        for code in np.unique(codes[classes == 0]):
            _classes[code] = _class_of(chr(code))
        classes = _classes.take(codes)
    return classes


def marks_of(text: str) -> bytes:
    """A byte for each character, which says whether a quote may start or end with it, and if it is blank."""
    classes = _classes_in(text)
    is_attached, is_word = classes & _ATTACHED != 0, classes & _WORD != 0
    if is_attached.any():
        # An attached character is part of a word if the character that carries it is.
        is_word = is_word[np.maximum.accumulate(np.where(is_attached, 0, np.arange(len(text))))]
    # Item n says whether the text may be cut before character n.
    is_cut = np.ones(len(text) + 1, bool)
    is_cut[1:-1] = ~(is_word[:-1] & is_word[1:] | is_attached[1:] | (classes[:-1] & _JOINER != 0))
    last_opened = -2
    for at in np.flatnonzero(classes & _FLAG != 0):
        if at == last_opened + 1:
            is_cut[at] = False
        else:
            last_opened = int(at)
    blanks = classes & BLANK
    is_filled = blanks == 0
    starts, ends = (is_cut[:-1] & is_filled).view(np.uint8), (is_cut[1:] & is_filled).view(np.uint8)
    return bytes((blanks | starts * MAY_START | ends * MAY_END).data)
