"""A language model that returns values of the type that is asked for."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import math
import queue
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from structgen.backends.base import Job, Runner
from structgen.backends.prompter import Prompter
from structgen.compilers.composition import AnyOf, Concat, Repeat, Text, Token
from structgen.compilers.constraints import Choice, Regex
from structgen.compilers.grammar.constraint import Grammar
from structgen.compilers.tools.constraint import ToolReply, Tools
from structgen.errors import StructgenError, UnsupportedError, UsageError
from structgen.generation.call import Call
from structgen.generation.options import Options
from structgen.generation.prompts import Prompt
from structgen.generation.response import Response, Score
from structgen.generation.stream import Stream
from structgen.guides.guide import Guide
from structgen.guides.vocabulary import Vocabulary

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from structgen.backends.transformers.forward import Forward

T = TypeVar("T")
Textual = Regex | Choice | Grammar | Concat | AnyOf | Repeat | Text | Token | None

# A shorter batch shows no progress bar.
_PROGRESS_DELAY_SECONDS = 2


class Model:
    """Get one from `load` or a `from_` function. Calls from all threads and tasks share its batch."""

    def __init__(self, prompter: Prompter, runner: Runner, name: str) -> None:
        self._prompter, self._runner, self._name = prompter, runner, name
        self._guide = lru_cache(maxsize=64)(partial(Guide, vocabulary=prompter.vocabulary))

    @property
    def vocabulary(self) -> Vocabulary:
        return self._prompter.vocabulary

    def _forward(self, feature: str) -> Forward:
        forward: Forward | None = getattr(self._runner, "forward", None)
        if forward is None:
            raise UnsupportedError(f"{feature} needs the model's logits, so it runs only on transformers")
        return forward

    def _call(self, output: Any, options: Options) -> Call:
        return Call(self._prompter, self._guide, output, options)

    @contextlib.contextmanager
    def _running(self, jobs: Sequence[Job]) -> Iterator[None]:
        """A caller that leaves, for whatever reason, frees its places in the batch."""
        try:
            self._runner.submit([job for job in jobs if not job.future.done()])
            yield
        finally:
            for job in jobs:
                job.future.cancel()

    @overload
    def generate(self, prompt: Prompt, output: type[T], **options: Unpack[Options]) -> T: ...
    @overload
    def generate(self, prompt: Prompt, output: Textual = None, **options: Unpack[Options]) -> str: ...
    @overload
    def generate(self, prompt: Prompt, output: Tools, **options: Unpack[Options]) -> ToolReply: ...
    @overload
    def generate(self, prompt: Prompt, output: object, **options: Unpack[Options]) -> Any: ...
    def generate(self, prompt: Prompt, output: Any = None, **options: Unpack[Options]) -> Any:
        """One validated value. Without `output`, free text."""
        call = self._call(output, options)
        job = call.value_job(prompt)
        with self._running([job]):
            return call.value(job)

    @overload
    async def agenerate(self, prompt: Prompt, output: type[T], **options: Unpack[Options]) -> T: ...
    @overload
    async def agenerate(self, prompt: Prompt, output: Textual = None, **options: Unpack[Options]) -> str: ...
    @overload
    async def agenerate(self, prompt: Prompt, output: Tools, **options: Unpack[Options]) -> ToolReply: ...
    @overload
    async def agenerate(self, prompt: Prompt, output: object, **options: Unpack[Options]) -> Any: ...
    async def agenerate(self, prompt: Prompt, output: Any = None, **options: Unpack[Options]) -> Any:
        """`generate`, for asyncio. Cancelling the task stops the output."""
        call = await asyncio.to_thread(self._call, output, options)
        job = await asyncio.to_thread(call.value_job, prompt)
        with self._running([job]):
            await asyncio.wrap_future(job.future)
            return call.value(job)

    @overload
    def batch(self, prompts: Iterable[Prompt], output: type[T], **options: Unpack[Options]) -> list[T]: ...
    @overload
    def batch(
        self, prompts: Iterable[Prompt], output: Textual = None, **options: Unpack[Options]
    ) -> list[str]: ...
    @overload
    def batch(
        self,
        prompts: Iterable[Prompt],
        output: object = None,
        *,
        return_errors: bool = False,
        **options: Unpack[Options],
    ) -> list[Any]: ...
    def batch(
        self,
        prompts: Iterable[Prompt],
        output: Any = None,
        *,
        return_errors: bool = False,
        **options: Unpack[Options],
    ) -> list[Any]:
        """A value for each prompt, in order. With `return_errors`, one that fails has its error there."""
        from tqdm import tqdm

        if isinstance(prompts, str):
            raise UsageError("batch takes a list of prompts. For one, use generate.")
        call = self._call(output, options)
        results: dict[int, Any] = {}
        jobs: dict[concurrent.futures.Future[Any], tuple[int, Job]] = {}

        @contextlib.contextmanager
        def errors_kept_at(number: int) -> Iterator[None]:
            try:
                yield
            except StructgenError as error:
                if not return_errors:
                    raise
                results[number] = error

        for number, prompt in enumerate(prompts):
            with errors_kept_at(number):
                job = call.value_job(prompt)
                jobs[job.future] = number, job
        with self._running([job for _, job in jobs.values()]):
            done = concurrent.futures.as_completed(jobs)
            for future in tqdm(
                done, total=len(jobs), unit="prompt", disable=None, delay=_PROGRESS_DELAY_SECONDS
            ):
                number, job = jobs[future]
                with errors_kept_at(number):
                    results[number] = call.value(job)
        return [results[number] for number in range(len(results))]

    @overload
    def respond(
        self, prompt: Prompt, output: type[T], *, n: int = 1, **options: Unpack[Options]
    ) -> list[Response[T]]: ...
    @overload
    def respond(
        self, prompt: Prompt, output: object = None, *, n: int = 1, **options: Unpack[Options]
    ) -> list[Response[Any]]: ...
    def respond(
        self, prompt: Prompt, output: Any = None, *, n: int = 1, **options: Unpack[Options]
    ) -> list[Response[Any]]:
        """`n` samples, or the `n` best beams, each with its tokens, log-probs and finish reason."""
        call = self._call(output, options)
        job = Job(call.request(prompt, n))
        with self._running([job]):
            return [call.response(job.request, completion) for completion in job.future.result()]

    def stream(
        self, prompt: Prompt, output: Any = None, *, as_text: bool = False, **options: Unpack[Options]
    ) -> Generator[Any]:
        """Pieces of text or, for JSON, partial values and then the validated one. Close it to stop."""
        call = self._call(output, options)
        pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        job = call.value_job(prompt, pieces.put)
        stream = Stream(call, job, as_text)
        job.future.add_done_callback(lambda _: pieces.put(None))

        def items() -> Generator[Any]:
            with self._running([job]):
                while (piece := pieces.get()) is not None:
                    yield from stream.items(piece)
                yield from stream.final_items()

        return items()  # so that a bad argument raises here, not at the first item

    async def astream(
        self, prompt: Prompt, output: Any = None, *, as_text: bool = False, **options: Unpack[Options]
    ) -> AsyncGenerator[Any]:
        """`stream`, for asyncio."""
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def put(piece: str | None) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(pieces.put_nowait, piece)

        call = await asyncio.to_thread(self._call, output, options)
        job = await asyncio.to_thread(call.value_job, prompt, put)
        stream = Stream(call, job, as_text)
        job.future.add_done_callback(lambda _: put(None))
        with self._running([job]):
            while (piece := await pieces.get()) is not None:
                for item in stream.items(piece):
                    yield item
            for item in stream.final_items():
                yield item

    def score(
        self, prompt: Prompt, text: str | Sequence[int], output: Any = None, **options: Unpack[Options]
    ) -> Score:
        """The log-probs of an output and of its end. Give token ids to score one exact tokenization."""
        job = self._call(output, options).scoring_job(prompt, text)
        with self._running([job]):
            scored = job.future.result()[0]
        return Score(scored.token_ids, scored.logprobs, scored.constrained_logprobs)

    def classify(self, prompt: Prompt, choices: Iterable[str]) -> dict[str, float]:
        """Each choice's share of the probability that the model answers with exactly one of them."""
        labels = list(dict.fromkeys(Choice(choices)._strings))
        if not labels:
            raise UsageError("classify needs at least one choice")
        call = self._call(None, {})
        tokens = call.request(prompt).prompt
        jobs = [call.scoring_job(tokens, label) for label in labels]
        with self._running(jobs):
            # Each sum includes the end token, so a choice gains nothing from starting a longer one.
            totals = [sum(job.future.result()[0].logprobs) for job in jobs]
        weights = [math.exp(total - max(totals)) for total in totals]
        return {label: weight / sum(weights) for label, weight in zip(labels, weights, strict=True)}
