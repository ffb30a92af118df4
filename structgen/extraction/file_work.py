"""What a run into a file does with its rows, whether it goes through them in order or updates."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from structgen.extraction import log_format, run_settings
from structgen.extraction.layout import Layout
from structgen.extraction.plan import Plan
from structgen.extraction.rows import ID_FIELD, Task, plain_name
from structgen.extraction.run_files import RunFiles
from structgen.extraction.summary import ErrorLimit
from structgen.extraction.writers import table_writer
from structgen.progress import with_progress

# It gives a record for each task. It is called only if there is one, so it may load the model.
Extractor: TypeAlias = Callable[[Iterator[Task]], Iterable[dict[str, Any]]]


class FileWork:
    """`options` are those that a later run must share. They may include some that loading the model takes."""

    def __init__(
        self,
        extractor: Extractor,
        plan: Plan,
        model_name: str,
        options: dict[str, str],
        files: RunFiles,
        max_errors: float | None,
    ) -> None:
        self._extractor, self.limit = extractor, ErrorLimit(max_errors)
        layout = Layout(plan.constraint, plan.template.keep, plan.confidence)
        self.write_table = table_writer(files.suffix, layout) if files.is_table else None
        schema, self.format_1 = run_settings.schema_digests(plan.output)
        # Rows are known by their "id" unless another field is named, so naming that one changes no id.
        key = plain_name(plan.template.id_field or ID_FIELD)
        self.settings: dict[str, Any] = {
            run_settings.SCHEMA: schema,
            run_settings.MODEL: model_name,
            run_settings.INSTRUCTION: plan.template.identity,
            run_settings.OPTIONS: options,
            run_settings.KEPT: list(plan.template.keep) or None,
            run_settings.KEY: None if key == ID_FIELD else key,
        }
        self.record_settings = run_settings.for_a_record(model_name, options)

    def _completed(self, task: Task, record: dict[str, Any]) -> dict[str, Any]:
        return log_format.with_defaults(record) | {"settings": self.record_settings, "kept": task.kept or {}}

    def unusable(self, task: Task) -> dict[str, Any]:
        """The record of a task that has an error."""
        return self._completed(task, {"id": task.id, "error": task.error})

    def records(
        self, tasks: Iterator[Task], total: int | None, done: int = 0
    ) -> Iterator[tuple[Task, dict[str, Any]]]:
        """Each task with its record. `total` and `done` are for the progress bar."""
        pending: collections.deque[Task] = collections.deque()

        def noted(task: Task) -> Task:
            pending.append(task)
            return task

        first = list(itertools.islice(tasks, 1))
        records = self._extractor(map(noted, itertools.chain(first, tasks))) if first else ()
        for record in with_progress(records, total=total or None, initial=done, unit="row"):
            task = pending.popleft()
            yield task, self._completed(task, record)
