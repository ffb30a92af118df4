"""Runs rows through a model, in order, and keeps a bounded number of them pending."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema, as_constraint
from structgen.errors import ModelError, StructgenError, UsageError
from structgen.extraction import log_format
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import Task, Template
from structgen.generation.interface import (
    Attempts,
    Call,
    FinishReason,
    Job,
    Model,
    Options,
    Output,
    Request,
    Submission,
    check_names,
    confidences,
    core_of,
    forced_pointers,
    run_all,
)
from structgen.guides.guide import Guide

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
    that the chunks of a long text gave where they disagree, with the chosen one first.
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(log_format.with_defaults(state))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, as in a line of the output."""
        keys = log_format.record_keys(log_format.current_version())
        return {key: getattr(self, key) for key in keys} | {"value": self._plain_value}


def for_extraction(output: Any) -> Constraint | Guide:
    """The output with fixed whitespace, under which each key is forced and costs no pass of the model."""
    if isinstance(output, Constraint | Guide):
        return output
    constraint = as_constraint(output)
    return JsonSchema(output, whitespace="spaced") if isinstance(constraint, JsonSchema) else constraint


def with_defaults(options: Options) -> Options:
    check_names(options)
    return {"show_schema": "fields", **options}


def call_for(model: Model, output: Any, options: Options) -> Call:
    call = Call(core_of(model), for_extraction(output), with_defaults(options))
    # A trial request makes a bad option or budget fail now, and not as an error of every row.
    call.request("?")
    return call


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


def records_for(
    model: Model, call: Call, tasks: Iterable[Task], with_confidence: bool = False
) -> Iterator[Record[Any]]:
    """A record for each task, in order. A row that fails gets a record with its error."""

    def attempts_for(task: Task) -> Attempts | str:
        try:
            return task.error or Attempts(core_of(model), call, task.prompt, with_confidence)
        except StructgenError as error:
            return str(error)

    def record_for(row_id: Any, attempts: Attempts, job: Job) -> Record[Any]:
        answers: list[Output] = []

        def validated(output: Output) -> tuple[Any, Any]:
            answers.append(output)
            return call.value_and_data(output)

        try:
            value, data = attempts.settle(job.result()[0], validated)
        except Exception as error:
            # A validator is the user's own code, so its error can be of any kind.
            if isinstance(error, ModelError):
                _check_model(model)
            record: Record[Any] = Record(row_id, error=_message_of(error))
            if not answers:
                return record
            return replace(
                record, forced=forced_pointers(answers[-1]), rejected=call.plain_value(answers[-1])
            )
        output = answers[-1]
        record = Record(row_id, value, None, output.finish_reason, data, forced_pointers(output))
        return replace(record, confidence=confidences(output)) if with_confidence else record

    rows = ((task.id, attempts_for(task)) for task in tasks)
    ended = in_order(model, rows, lambda row: row[1] if isinstance(row[1], str) else row[1].request)
    for (row_id, attempts), job in ended:
        if isinstance(attempts, Attempts) and isinstance(job, Job):
            yield record_for(row_id, attempts, job)
        else:
            yield Record(row_id, error=str(attempts))


Rows = Iterable[Any] | str | os.PathLike[str]


def checked_rows(rows: Any) -> Any:
    if hasattr(rows, "iterrows") or isinstance(rows, dict | bytes) or not isinstance(rows, Iterable):
        raise UsageError(
            f"rows are texts or dicts in any iterable, or a path, not a {type(rows).__name__}.\n"
            'For a DataFrame, pass frame.to_dict("records").'
        )
    return rows


@overload
def extract(
    model: Model,
    rows: Rows,
    output: type[T],
    *,
    text_field: str = ...,
    instruction: str | None = ...,
    confidence: bool = ...,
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
    **options: Unpack[Options],
) -> Iterator[Record[Any]]:
    """A record for each row, lazily and in order. `rows` is an iterable of texts or dicts, or a path."""
    template, call = Template(instruction, text_field), call_for(model, output, options)
    if not isinstance(rows, str | os.PathLike):
        return records_for(model, call, template.tasks(checked_rows(rows)), confidence)

    def from_path(path: str | os.PathLike[str]) -> Iterator[Record[Any]]:
        with open_rows(path, template.fields) as read:
            yield from records_for(model, call, template.tasks(read()), confidence)

    return from_path(rows)
