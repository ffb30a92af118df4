"""Makes the requests for one row, and makes its record from their outputs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from structgen.compilers import sourcing
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.quotes.places import as_plain_data
from structgen.compilers.quotes.source_text import SourceText
from structgen.errors import OutputError
from structgen.extraction.chunks import Chunk
from structgen.extraction.merging import Answer, Merger
from structgen.extraction.plan import Plan
from structgen.extraction.rows import Task
from structgen.generation.interface import (
    Attempts,
    Call,
    ModelCore,
    Output,
    Request,
    confidences,
    forced_pointers,
)


class WholeRow:
    """The work on a row whose document fits one prompt.

    `finish` fills `fields`, which are those of the row's record. If it raises, they have what is known of the
    answer that was rejected.
    """

    def __init__(self, core: ModelCore, plan: Plan, call: Call, task: Task) -> None:
        self._plan, self._call = plan, call.quoting(SourceText(task.source, plan.locale))
        self._attempts = Attempts(core, self._call, task.prompt, plan.confidence)
        self.fields: dict[str, Any] = {}

    def requests(self) -> Iterator[Request]:
        yield self._attempts.request

    def finish(self, outputs: list[Output]) -> None:
        self.fields = self._attempts.settle(outputs[0], self._fields_for)

    def _fields_for(self, output: Output) -> dict[str, Any]:
        forced = forced_pointers(output)
        try:
            value, data, quotes = self._call.value_and_data(output)
        except Exception:
            self.fields = {"forced": forced, "rejected": self._call.plain_value(output)}
            raise
        confidence = confidences(output) if self._plan.confidence else None
        found = {"finish_reason": output.finish_reason, "forced": forced, "confidence": confidence}
        return {"value": value, "_plain_value": data, "quotes": quotes, **found}


class SplitRow:
    """The work on a row whose document is split into chunks. It is used as a `WholeRow` is."""

    def __init__(self, plan: Plan, call: Call, task: Task, chunks: list[Chunk]) -> None:
        self._plan, self._call, self._task, self._chunks = plan, call, task, chunks
        self._source = SourceText(task.source, plan.locale)
        self._chunk_calls: list[Call] = []
        self.fields: dict[str, Any] = {}

    def requests(self) -> Iterator[Request]:
        for chunk in self._chunks:
            prompt = self._plan.template.prompt_for_part(
                self._task, self._task.source[chunk.start : chunk.end]
            )
            call = self._call.for_chunk(self._source.part(chunk.start, chunk.end))
            self._chunk_calls.append(call)
            yield call.request(prompt) if self._plan.confidence else call.value_request(prompt)

    def finish(self, outputs: list[Output]) -> None:
        assert isinstance(self._call.answer, JsonSchema)
        schema = sourcing.with_source(self._call.answer, self._source)
        answers = [
            Answer(chunk, call.grounded(output), forced_pointers(output), confidences(output))
            for chunk, call, output in zip(self._chunks, self._chunk_calls, outputs, strict=True)
        ]
        merged = Merger(schema, self._task.source, answers)
        plain = as_plain_data(merged.data)
        self.fields = {"forced": merged.forced, "conflicts": merged.conflicts, "rejected": plain}
        if merged.missing:
            names = ", ".join(pointer or "the value" for pointer in merged.missing)
            raise OutputError(
                f"none of the text's {len(outputs)} chunks has {names}.\n"
                "If a text may lack it, allow null there.",
                json.dumps(plain, ensure_ascii=False),
            )
        value = sourcing.merged_value(schema, merged.data, self._plan.options.get("context"))
        data, quotes = sourcing.dumped_with_places(schema, value, "")
        reasons = [output.finish_reason for output in outputs if output.finish_reason != "stop"]
        self.fields |= {
            "value": value,
            "_plain_value": data,
            "rejected": None,
            "finish_reason": reasons[0] if reasons else "stop",
            "confidence": merged.confidence if self._plan.confidence else None,
            "quotes": quotes,
        }
