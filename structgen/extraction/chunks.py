"""Splits a long document into chunks that overlap, at paragraphs, lines or sentences where it can."""

from __future__ import annotations

import bisect
import math
import re
from typing import NamedTuple

from structgen.compilers.quotes.source_text import ANY_SOURCE
from structgen.errors import ContextLengthExceededError
from structgen.extraction.plan import LEAST_CHUNK_TOKENS, Plan
from structgen.extraction.rows import Task
from structgen.generation.interface import Call, Prompter

# A model finds fewer of a long chunk's facts, so chunks are far smaller than most context windows.
DEFAULT_CHUNK_TOKENS = 500
# Neighbouring chunks share up to this part of their size, so that a fact at a cut is whole in one of them.
_OVERLAP = 1 / 8
# Without `max_tokens`, a chunk leaves this many tokens for its answer, or a quarter of a small window.
_ANSWER_TOKENS = 256
# A text may take a few more tokens inside its prompt than it takes alone.
_SLACK_TOKENS = 8
_MOST_CHARACTERS_IN_A_TOKEN = 8
# No fact runs across the end of a paragraph, so chunks need no overlap there.
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
# An overlap begins after one of these: a line or a sentence, else a word, else any character without a case.
# The point in "4. März" ends no sentence.
_PIECE_STARTS = [
    re.compile(own)
    for own in (r"(?:\n|(?<!\b\d)(?<!\b\d\d)[.!?]\s|[\u3002\uff01\uff1f])\s*", r"\s+", r"[^\x00-\u2fff]")
]


class Chunk(NamedTuple):
    """A part of a document, by its offsets. The chunk before it has the text up to `overlap_end` too."""

    start: int
    overlap_end: int
    end: int


class Splitter:
    """Splits the documents of one extraction."""

    def __init__(self, plan: Plan, call: Call, prompter: Prompter) -> None:
        self._plan, self._call, self._prompter = plan, call, prompter
        window = prompter.context_window or math.inf
        answer = plan.options.get("max_tokens") or min(_ANSWER_TOKENS, window / 4)
        self._most_prompt_tokens = window - answer if prompter.shares_window else window
        self._note_tokens = len(call.encode("?"))

    def _count(self, text: str) -> int:
        return len(self._prompter.encode_text(text))

    def _is_too_long(self, task: Task) -> bool:
        if self._plan.chunk_tokens and self._count(task.source.strip()) > self._plan.chunk_tokens:
            return True
        # A token has at least one byte, so most prompts need no counting.
        if self._note_tokens + len(task.prompt.encode()) + _SLACK_TOKENS <= self._most_prompt_tokens:
            return False
        try:
            self._call.quoting(ANY_SOURCE).request(task.prompt)
        except ContextLengthExceededError:
            return True
        return False

    def _overlap_start(self, text: str, start: int, end: int, tokens: int) -> int:
        """The start of a chunk's last lines or sentences that fit these tokens, or else of its last words."""
        window = max(start, end - tokens * _MOST_CHARACTERS_IN_A_TOKEN)
        for piece_start in _PIECE_STARTS:
            starts = [found.end() for found in piece_start.finditer(text, window, end) if found.end() < end]
            first = bisect.bisect_left(starts, True, key=lambda at: self._count(text[at:end]) <= tokens)
            if first < len(starts):
                return starts[first]
        return end

    def chunks_of(self, task: Task) -> list[Chunk]:
        """The chunks of a task's document. There are none if it fits, or if splitting it would not help."""
        if not self._plan.can_split or not self._is_too_long(task):
            return []
        frame = len(self._call.encode(self._plan.template.prompt_for_part(task, "?")))
        room = self._most_prompt_tokens - frame - _SLACK_TOKENS
        size = int(min(self._plan.chunk_tokens or DEFAULT_CHUNK_TOKENS, room))
        if size < LEAST_CHUNK_TOKENS:
            return []
        from semantic_text_splitter import TextSplitter  # Most runs split nothing, and need not load it.

        text, overlap = task.source, int(size * _OVERLAP)
        chunks: list[Chunk] = []
        # The library's own overlap is of whole sentences or lines only, and so is often empty.
        for start, own in TextSplitter.from_callback(self._count, size - overlap).chunk_indices(text):
            before = chunks[-1] if chunks else None
            if before and not _BLANK_LINE.search(text, before.end, start):
                shared = self._overlap_start(text, before.start, before.end, overlap)
                chunks.append(Chunk(shared, before.end, start + len(own)))
            else:
                chunks.append(Chunk(start, start, start + len(own)))
        return chunks if len(chunks) > 1 else []
