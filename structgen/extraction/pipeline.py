"""Runs rows through a model, in order, and keeps a bounded number of them pending."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, overload

from structgen.errors import ModelError, StructgenError, UsageError
from structgen.extraction import log_format, run_settings
from structgen.extraction.chunks import Splitter
from structgen.extraction.examples import Examples
from structgen.extraction.frames import rows_in_memory
from structgen.extraction.input_options import InputOptions
from structgen.extraction.plan import Plan
from structgen.extraction.readers import open_rows
from structgen.extraction.row_work import SplitRow, WholeRow
from structgen.extraction.rows import Task, Template
from structgen.generation.interface import (
    Call,
    FinishReason,
    Job,
    Model,
    Options,
    Request,
    Submission,
    core_of,
    run_all,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Record(Generic[T]):
    """What came of one row: a value and its finish reason, or an error.

    `forced` and `confidence` are as in a `Response`, and `confidence` is None unless it was asked for.
    `rejected` is the model's last answer, as JSON data, if the error is about that answer.
    `quotes` has the place of each quote in the row's text, by its JSON Pointer. `conflicts` has the values
    that the chunks of a long text gave where they disagree, with the chosen one first. `settings` has
    the model and the options that made the record, and `kept` has the row's own fields that were asked for.
    """

    id: Any
    value: T | None = None
    error: str | None = None
    finish_reason: FinishReason | None = None
    _plain_value: Any = field(default=None, repr=False, compare=False)
    forced: list[str] = field(default_factory=list)
    rejected: Any = None
    confidence: dict[str, float] | None = None
    quotes: dict[str, dict[str, Any]] = field(default_factory=dict)
    conflicts: dict[str, list[Any]] = field(default_factory=dict)
    settings: dict[str, str] | None = field(default=None, compare=False)
    kept: dict[str, Any] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(log_format.with_defaults(state))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, as in a line of the output."""
        keys = log_format.record_keys(log_format.current_version())
        return {key: getattr(self, key) for key in keys} | {"value": self._plain_value}


def in_order(
    model: Model, items: Iterable[T], request_for: Callable[[T], Request | U]
) -> Generator[tuple[T, Job | U]]:
    """Each item with its job once that has ended, or with whatever else `request_for` made of it.

    If the items raise, those that came before are finished first. Closing the generator cancels the rest.
    """
    core = core_of(model)
    # This many items keep the batch full while one long row holds up the order.
    most_pending = core.capacity + min(8 * core.capacity, 1024)
    pending: collections.deque[tuple[T, Job | U]] = collections.deque()
    source, source_error = iter(items), None
    with Submission(core) as submission:

        def oldest() -> tuple[T, Job | U]:
            item, job = pending.popleft()
            return item, submission.wait(job) if isinstance(job, Job) else job

        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:
                source_error = error
                break
            request = request_for(item)
            pending.append(
                (item, submission.submit([request])[0] if isinstance(request, Request) else request)
            )
            if len(pending) >= most_pending:
                yield oldest()
        while pending:
            yield oldest()
    if source_error is not None:
        raise source_error


def _check_model(model: Model) -> None:
    """A model that fails on any prompt at all must stop the run, or every row would be written off."""
    core = core_of(model)
    run_all(core, [Request(core.prompter.encode_plain("?"), None, 1, wants_logprobs=False)])


def _message_of(error: Exception) -> str:
    return str(error) if isinstance(error, StructgenError) else f"{type(error).__name__}: {error}"


class _Step(NamedTuple):
    """One request for a row, or the error that ends the row."""

    task: Task
    work: WholeRow | SplitRow | None = None
    request: Request | None = None
    error: str | None = None
    is_last: bool = True


def records_for(model: Model, plan: Plan, call: Call, tasks: Iterable[Task]) -> Iterator[Record[Any]]:
    """A record for each task, in order. A row that fails gets a record with its error."""
    core = core_of(model)
    splitter = Splitter(plan, call, core.prompter)
    settings = run_settings.for_a_record(core.name, plan.stored_options())

    def steps_for(task: Task) -> Iterator[_Step]:
        try:
            if task.error:
                raise UsageError(task.error)
            chunks = splitter.chunks_of(task)
            work = SplitRow(plan, call, task, chunks) if chunks else WholeRow(core, plan, call, task)
            for number, request in enumerate(work.requests(), 1):
                yield _Step(task, work, request, is_last=number >= len(chunks))
        except StructgenError as error:
            yield _Step(task, error=str(error))

    def record_for(row_id: Any, work: WholeRow | SplitRow, jobs: list[Job]) -> Record[Any]:
        try:
            work.finish([job.result()[0] for job in jobs])
        except Exception as error:
            # A validator is the user's own code, so its error can be of any kind.
            if isinstance(error, ModelError):
                _check_model(model)
            return Record(row_id, error=_message_of(error), **work.fields)
        return Record(row_id, **work.fields)

    jobs: list[Job] = []
    for step, job in in_order(
        model, (step for task in tasks for step in steps_for(task)), lambda step: step.request
    ):
        jobs += [job] if job else []
        if step.is_last:
            task = step.task
            record = record_for(task.id, step.work, jobs) if step.work else Record(task.id, error=step.error)
            yield replace(record, settings=settings, kept=task.kept or {})
            jobs = []


Rows = Iterable[Any] | str | os.PathLike[str]


@overload
def extract(
    model: Model,
    rows: Rows,
    output: type[T],
    *,
    text_field: str = ...,
    instruction: str | None = ...,
    confidence: bool = ...,
    examples: Examples | None = ...,
    chunk_tokens: int | None = ...,
    id_field: str | None = ...,
    keep: Sequence[str] = ...,
    encoding: str | None = ...,
    whole_files: bool = ...,
    **options: Unpack[Options],
) -> Iterator[Record[T]]: ...
@overload
def extract(
    model: Model,
    rows: Rows,
    output: object,
    *,
    text_field: str = ...,
    instruction: str | None = ...,
    confidence: bool = ...,
    examples: Examples | None = ...,
    chunk_tokens: int | None = ...,
    id_field: str | None = ...,
    keep: Sequence[str] = ...,
    encoding: str | None = ...,
    whole_files: bool = ...,
    **options: Unpack[Options],
) -> Iterator[Record[Any]]: ...
def extract(
    model: Model,
    rows: Rows,
    output: Any,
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
    **options: Unpack[Options],
) -> Iterator[Record[Any]]:
    """A record for each row, lazily and in order. `rows` is texts, dicts, a DataFrame or a path."""
    template = Template(instruction, text_field, id_field, keep)
    reading = InputOptions(encoding, whole_files)
    plan = Plan(output, template, options, confidence, examples, chunk_tokens, encoding)
    call = plan.call_on(model)
    if not isinstance(rows, str | os.PathLike):
        return records_for(model, plan, call, template.tasks(rows_in_memory(rows, template.wanted)))

    def from_path(path: str | os.PathLike[str]) -> Iterator[Record[Any]]:
        with open_rows(path, template.wanted, (), reading) as read:
            yield from records_for(model, plan, call, template.tasks(read()))

    return from_path(rows)
