"""Extracts into a file. A run resumes where an earlier one stopped, or brings its output up to date."""

from __future__ import annotations

import contextlib
import operator
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from structgen.extraction import pipeline, run_settings, stored_run
from structgen.extraction.examples import Examples
from structgen.extraction.file_work import Extractor, FileWork
from structgen.extraction.frames import rows_in_memory
from structgen.extraction.input_options import InputOptions
from structgen.extraction.journal import Journal, task_digest
from structgen.extraction.layout import warn_of_lost_values
from structgen.extraction.pipeline import Rows
from structgen.extraction.plan import Plan
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import Task, Template
from structgen.extraction.run_files import RunFiles
from structgen.extraction.summary import Summary
from structgen.extraction.survey import Survey
from structgen.extraction.update import Update, checked_redo
from structgen.generation.interface import Model, Options, core_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class RunOptions:
    """How a run treats its input and an earlier output. `of_the_model` has options of `load` to store."""

    input: InputOptions = field(default_factory=InputOptions)
    update: bool = False
    redo: str | Collection[str] | None = None
    max_errors: float | None = None
    of_the_model: dict[str, str] = field(default_factory=dict)


def extract_to_file(
    model: Model,
    rows: Rows,
    output: Any,
    out: str | os.PathLike[str],
    *,
    text_field: str = "text",
    instruction: str | None = None,
    confidence: bool = False,
    examples: Examples | None = None,
    chunk_tokens: int | None = None,
    id_field: str | None = None,
    keep: Sequence[str] = (),
    encoding: str | None = None,
    whole_files: bool = False,
    update: bool = False,
    redo: Collection[str] | None = None,
    max_errors: float | None = None,
    **options: Unpack[Options],
) -> Summary:
    """`extract`, into JSON Lines, CSV, Parquet or XLSX. After a stop of any kind, the same call resumes."""
    template = Template(instruction, text_field, id_field, keep)
    plan = Plan(output, template, options, confidence, examples, chunk_tokens, encoding)
    call = plan.call_on(model)

    def extractor(tasks: Iterator[Task]) -> Iterator[dict[str, Any]]:
        return (record.to_dict() for record in pipeline.records_for(model, plan, call, tasks))

    run_options = RunOptions(InputOptions(encoding, whole_files), update, redo, max_errors)
    return run(extractor, core_of(model).name, rows, plan, out, run_options)


class _SourceError(Exception):
    """Carries an `OSError` of the rows' source past the run's files, which would take it for the disk's."""

    def __init__(self, error: OSError) -> None:
        self.error = error


@contextlib.contextmanager
def _with_their_own_errors(tasks: Iterator[Task]) -> Iterator[Iterator[Task]]:
    """Gives the same tasks. What their source raises leaves the `with` block unchanged."""

    def carried() -> Iterator[Task]:
        try:
            yield from tasks
        except OSError as error:
            raise _SourceError(error) from None

    try:
        yield carried()
    except _SourceError as carrier:
        raise carrier.error from carrier.error.__cause__


def run(
    extractor: Extractor,
    model_name: str,
    rows: Rows,
    plan: Plan,
    out: str | os.PathLike[str],
    options: RunOptions,
) -> Summary:
    files, template, redo = RunFiles(out), plan.template, checked_redo(options.redo)
    work = FileWork(
        extractor, plan, model_name, plan.stored_options() | options.of_the_model, files, options.max_errors
    )
    warn_of_lost_values(plan.constraint)
    is_update = options.update or bool(redo)
    name = (
        ("standard input" if rows == "-" else os.fspath(rows))
        if isinstance(rows, str | os.PathLike)
        else "the input"
    )
    survey = Survey(name, template.id_field is not None, is_update)
    total = None
    with contextlib.ExitStack() as stack:
        if isinstance(rows, str | os.PathLike):
            # An older log holds the digest of its input as it was read then, so it is read that way again.
            reading = (
                options.input
                if options.update
                else replace(options.input, log_version=stored_run.reading_version(files))
            )
            read = stack.enter_context(open_rows(rows, template.wanted, files.paths, reading))
            if not is_update:
                total = sum(1 for _ in survey.noting(template.tasks(read())))
                survey.check()
                work.settings[run_settings.INPUT] = survey.digest
            tasks = template.tasks(read())
        else:
            total = operator.length_hint(rows) or None
            tasks = template.tasks(rows_in_memory(rows, template.wanted))
            # An iterable may be endless, so its ids are remembered only if the user has named their field.
            tasks = survey.noting(tasks) if template.id_field and not is_update else tasks
        tasks = stack.enter_context(_with_their_own_errors(tasks))
        stack.enter_context(files.opened())
        if is_update:
            return Update(work, files, options.update, redo).run(tasks, survey)
        return _run_in_order(work, Journal(files, work.write_table), tasks, total)


def _run_in_order(work: FileWork, journal: Journal, tasks: Iterator[Task], total: int | None) -> Summary:
    journal.resume(work.settings, tasks, work.format_1)
    summary = journal.summary
    work.limit.check(summary, total, None)
    if journal.is_finished:
        return summary
    for task, record in work.records(tasks, total, summary.rows):
        journal.add(task_digest(task), record)
        summary.generated += not task.error
        work.limit.check(summary, total, record["error"])
    work.limit.check(summary, summary.rows, None)
    journal.finish()
    return summary
