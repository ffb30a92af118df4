"""Extracts into a file, and resumes where an earlier run stopped."""

from __future__ import annotations

import collections
import contextlib
import hashlib
import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from structgen.compilers.base import Constraint
from structgen.compilers.fingerprint import fingerprint, value_shape
from structgen.errors import UsageError
from structgen.extraction import pipeline
from structgen.extraction.examples import Examples
from structgen.extraction.frames import rows_in_memory
from structgen.extraction.input_options import InputOptions
from structgen.extraction.journal import Format1Schema, Journal, Summary, digest
from structgen.extraction.layout import Layout
from structgen.extraction.pipeline import Rows
from structgen.extraction.plan import Plan, for_extraction
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import Task, Template
from structgen.generation.interface import Model, Options, core_of
from structgen.guides.guide import OWN_ENGINE, Guide
from structgen.guides.interface import as_json, constraint_of, engine_of
from structgen.progress import with_progress

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
    **options: Unpack[Options],
) -> Summary:
    """`extract`, into JSON Lines, CSV or Parquet. After a stop of any kind, the same call resumes."""
    plan = Plan(output, Template(instruction, text_field), options, confidence, examples, chunk_tokens)
    call = plan.call_on(model)

    def work(tasks: Iterator[Task]) -> Iterator[dict[str, Any]]:
        return (record.to_dict() for record in pipeline.records_for(model, plan, call, tasks))

    return run(work, core_of(model).name, rows, plan.output, out, plan.template, plan.stored_options())


def _survey(tasks: Iterable[Task], name: object) -> tuple[int, str]:
    """The number of rows and their digest. A file without any usable row is refused."""
    count, total, usable, first_error = 0, hashlib.sha256(), False, None
    for task in tasks:
        count += 1
        usable = usable or not task.error
        first_error = first_error or task.error
        total.update(digest(task[:2]).encode())
    if not usable:
        reason = f"no row that can be used. In the first, {first_error}" if count else "no rows"
        # A document that can't be read says its own cure, and has no fields to name.
        cure = "" if first_error and first_error.endswith(".") else ".\nSee --text-field and --instruction."
        raise UsageError(f"{'standard input' if name == '-' else name} has {reason}{cure}")
    return count, total.hexdigest()


def _schema_digests(output: Constraint | Guide) -> tuple[str, Format1Schema]:
    """What identifies the output in a new log, and in a log of format 1."""
    constraint = constraint_of(output) if isinstance(output, Guide) else output
    engine = engine_of(output) if isinstance(output, Guide) else OWN_ENGINE
    current = digest([fingerprint(constraint), engine])
    return current, Format1Schema(digest(as_json(output)), lambda: value_shape(constraint))


class _SourceError(Exception):
    """Carries an `OSError` of the rows' source past the journal, which would take it for the disk's."""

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
    work: Callable[[Iterator[Task]], Iterable[dict[str, Any]]],
    model_name: str,
    rows: Rows,
    output: Any,
    out: str | os.PathLike[str],
    template: Template,
    stored_options: dict[str, str],
) -> Summary:
    """`work` gives a record for each task. It is called only if one is left, so it may load the model."""
    journal = Journal(
        out, Layout(constraint_of(output) if isinstance(output, Guide) else for_extraction(output))
    )
    schema, format_1 = _schema_digests(for_extraction(output))
    settings = {
        "schema": schema,
        "model": model_name,
        "instruction": template.identity,
        "set of options": stored_options,
    }
    with contextlib.ExitStack() as stack:
        if isinstance(rows, str | os.PathLike):
            # An older log holds the digest of its input as it was read then, so it is read that way again.
            opened = open_rows(
                rows, template.fields, journal.paths, InputOptions(log_version=journal.log_version())
            )
            read = stack.enter_context(opened)
            total, settings["input"] = _survey(template.tasks(read()), rows)
            tasks = template.tasks(read())
        else:
            total = operator.length_hint(rows)
            tasks = template.tasks(rows_in_memory(rows, template.fields))
        tasks = stack.enter_context(_with_their_own_errors(tasks))
        stack.enter_context(journal.opened())
        journal.resume(settings, tasks, format_1)
        if journal.is_finished:
            return journal.summary
        digests: collections.deque[str] = collections.deque()

        def noted(task: Task) -> Task:
            digests.append(digest(task[:2]))
            return task

        first = list(itertools.islice(tasks, 1))
        records = work(map(noted, itertools.chain(first, tasks))) if first else ()
        for record in with_progress(records, total=total or None, initial=journal.summary.rows, unit="row"):
            journal.add(digests.popleft(), record)
        journal.finish()
    return journal.summary
