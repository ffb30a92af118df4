"""The interface of the C++ kernel, which matches expressions against bytes and computes masks.

The kernel raises a terse TypeError or IndexError for a bad argument, and guides/ turns that into a message
for users. It raises structgen.LimitError when a constraint exceeds a limit.
"""

from typing import Any

# A sequence with this budget may have any length.
NO_LIMIT: int

class Program:
    """An expression of compilers/expr.py, as data that can be loaded for any vocabulary.

    It can be pickled for another process of the same build, but the pickle is not a storage format.
    """

    def __init__(self, expression: object, /) -> None: ...

class Recognizer:
    """Runs a program on plain bytes, with no vocabulary."""

    def __init__(self, program: Program, /) -> None: ...
    def is_empty(self) -> bool: ...
    def rehearse(self) -> None:
        """Raises LimitError if following the program's texts is likely to exceed the work limit."""

    def matches(self, text: bytes, /) -> bool: ...
    def read(self, text: bytes, /) -> tuple[int, bool, bytes, bytes]:
        """Reads `text` for as long as it can still be completed.

        Returns the offset at which it stopped, whether the text may end there, the bytes that may come next,
        and the start of the shortest completion.
        """

class TokenIndex:
    """A vocabulary's trie of tokens, and the caches that all of its guides and threads share."""

    def __init__(
        self, tokens: list[bytes | None], ends: list[int], drops_space: bool, cache_bytes: int, /
    ) -> None: ...
    def caches_made(self) -> int: ...
    def cached_bytes(self) -> int: ...
    def start(self, program: Program, /) -> Sequence: ...

class Sequence:
    """The tokens and the budget of one output. kernel/runtime/sequence.h describes the methods."""

    def fork(self) -> Sequence: ...
    def with_budget(self, tokens: int, /) -> Sequence: ...
    def length(self) -> int: ...
    def finished(self) -> bool: ...
    def complete(self) -> bool: ...
    def viable(self) -> bool: ...
    def fits(self) -> bool: ...
    def tokens_needed(self) -> int: ...
    def fill_mask(self, mask: Any, /) -> bool: ...
    def advance(self, token: int, /) -> bool: ...
    def rollback(self, count: int, /) -> None: ...
    def forced_text(self) -> bytes: ...
    def spans(self, forced: bytes, start: int, /) -> bool: ...
    def same_state(self, other: Sequence, /) -> bool: ...
    def state_hash(self) -> int: ...

def fill_masks(sequences: list[Sequence | None], masks: Any, words: int, threads: int, /) -> list[int]:
    """Fills a row for each sequence, without the GIL. Returns the rows that a budget narrowed."""

def apply_masks(logits: Any, masks: Any, fill: int, portable: bool, /) -> None:
    """Writes the bit pattern `fill` over the 16- or 32-bit logits that the masks forbid.

    With `portable`, it uses the plain C++ routine on any CPU, so that tests can reach that routine.
    """

def copy_plain(data: object, most_characters: int, /) -> Any:
    """A deep copy of plain data, or None for any other. kernel/python/plain_data.h defines plain data."""

def find_members(data: object, keys: frozenset[str], /) -> list[tuple[str, Any]]:
    """The members with one of these keys, of the dicts at any depth of `data`."""
