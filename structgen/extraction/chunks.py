"""Splits a long document into chunks that overlap, at paragraphs, lines or sentences where it can."""

from __future__ import annotations

import math
from typing import NamedTuple

from structgen.extraction.plan import LEAST_CHUNK_TOKENS, Plan
from structgen.extraction.rows import Task
from structgen.generation.interface import Call, Prompter

# A model finds fewer of a long chunk's facts, so chunks are far smaller than most context windows.
DEFAULT_CHUNK_TOKENS = 500
# Neighbouring chunks share up to this part of their size, so that a fact at a cut is whole in one of them.
_OVERLAP = 1 / 8
# Without `max_tokens`, a text is split unless it leaves this many tokens, or a quarter of the window.
_ANSWER_TOKENS = 256
# A text may take a few more tokens inside its prompt than it takes alone.
_SLACK_TOKENS = 8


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
        most = self._note_tokens + len(task.prompt.encode()) + _SLACK_TOKENS
        return (
            most > self._most_prompt_tokens and len(self._call.encode(task.prompt)) > self._most_prompt_tokens
        )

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

        splitter = TextSplitter.from_callback(self._count, size, overlap=int(size * _OVERLAP))
        chunks: list[Chunk] = []
        for start, text in splitter.chunk_indices(task.source):
            chunks.append(Chunk(start, max(start, chunks[-1].end if chunks else 0), start + len(text)))
        return chunks if len(chunks) > 1 else []
