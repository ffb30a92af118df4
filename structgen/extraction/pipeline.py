"""Runs rows through a model, in order, with a bounded number on their way."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from structgen.backends.base import FinishReason, Job, Request
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema, as_constraint
from structgen.errors import ModelError, StructgenError, UsageError
from structgen.extraction.readers import open_rows
from structgen.extraction.rows import Task, Template
from structgen.generation.call import Call
from structgen.generation.model import Model
from structgen.generation.options import Options, check_names
from structgen.guides.guide import Guide

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Record(Generic[T]):
    """What came of one row: a value and its finish reason, or an error."""

    id: Any
    value: T | None = None
    error: str | None = None
    finish_reason: FinishReason | None = None
    _plain_value: Any = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, as in a line of the output."""
        return {
            "id": self.id,
            "value": self._plain_value,
            "error": self.error,
            "finish_reason": self.finish_reason,
        }


def for_extraction(output: Any) -> Constraint | Guide:
    """With fixed whitespace, each key is forced and costs no pass of the model."""
    if isinstance(output, Constraint | Guide):
        return output
    constraint = as_constraint(output)
    return JsonSchema(output, whitespace="spaced") if isinstance(constraint, JsonSchema) else constraint


def with_defaults(options: Options) -> Options:
    check_names(options)
    return {"show_schema": "fields", **options}


def call_for(model: Model, output: Any, options: Options) -> Call:
    if not isinstance(model, Model):
        raise UsageError(f"this takes a model from structgen.load, not {model!r:.60}")
    call = model._call(for_extraction(output), with_defaults(options))
    call.request("?")  # so that a bad option or budget is no row's fault
    return call


def in_order(model: Model, items: Iterable[T], start: Callable[[T], Job | U]) -> Generator[tuple[T, Job | U]]:
    """Each item with its job, or with whatever else `start` made of it. Leaving cancels the rest."""
    # Enough that the batch stays full while a long row holds up the order.
    ahead = model._runner.capacity + min(8 * model._runner.capacity, 1024)
    pending: collections.deque[tuple[T, Job | U]] = collections.deque()
    try:
        for item in items:
            pending.append((item, job := start(item)))
            if isinstance(job, Job):
                model._runner.submit([job])
            if len(pending) >= ahead:
                yield pending[0]
                pending.popleft()
        while pending:
            yield pending[0]
            pending.popleft()
    finally:
        for _, job in pending:
            if isinstance(job, Job):
                job.future.cancel()


def _check_model(model: Model) -> None:
    """A model that fails on anything must stop the run, or every row would be written off."""
    probe = Job(Request(model._prompter.encode_plain("?"), None, 1, wants_logprobs=False))
    with model._running([probe]):
        probe.future.result()


def records_for(model: Model, call: Call, tasks: Iterable[Task]) -> Iterator[Record[Any]]:
    def start(task: Task) -> Job | str:
        try:
            return task.error or call.value_job(task.prompt)
        except StructgenError as error:
            return str(error)

    for task, job in in_order(model, tasks, start):
        if isinstance(job, str):
            yield Record(task.id, error=job)
            continue
        try:
            completion = job.future.result()[0]
            answer = call.split(job.request, completion.text)[1]
            value = call.parse(answer)
            plain = call.answer._dumped(value, answer) if call.answer else value
        except Exception as error:  # a validator of the user's raises what it likes
            if isinstance(error, ModelError):
                _check_model(model)
            is_ours = isinstance(error, StructgenError)
            yield Record(task.id, error=str(error) if is_ours else f"{type(error).__name__}: {error}")
        else:
            yield Record(task.id, value, None, completion.finish_reason, plain)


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
    **options: Unpack[Options],
) -> Iterator[Record[Any]]: ...
def extract(
    model: Model,
    rows: Rows,
    output: Any,
    *,
    text_field: str = "text",
    instruction: str | None = None,
    **options: Unpack[Options],
) -> Iterator[Record[Any]]:
    """A record for each row, lazily and in order. `rows` is an iterable of texts or dicts, or a path."""
    template, call = Template(instruction, text_field), call_for(model, output, options)
    if not isinstance(rows, str | os.PathLike):
        return records_for(model, call, template.tasks(checked_rows(rows)))

    def from_path(path: str | os.PathLike[str]) -> Iterator[Record[Any]]:
        with open_rows(path, template.fields) as read:
            yield from records_for(model, call, template.tasks(read()))

    return from_path(rows)
