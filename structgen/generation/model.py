"""A language model that returns values of the type that is asked for."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import AsyncGenerator, Generator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from structgen.compilers.composition import AnyOf, Concat, Repeat, Text, Token
from structgen.compilers.constraints import Choice, Regex
from structgen.compilers.grammar.constraint import Grammar
from structgen.compilers.tools.constraint import ToolReply, Tools
from structgen.errors import OutputError, UsageError
from structgen.generation.attempts import Attempts
from structgen.generation.batch import run_batch
from structgen.generation.call import Call
from structgen.generation.classify import Classifier
from structgen.generation.core import ModelCore
from structgen.generation.options import Options
from structgen.generation.response import Response, Score
from structgen.generation.stream import Stream
from structgen.generation.submission import Submission, run_all
from structgen.guides.vocabulary import Vocabulary
from structgen.prompts.writer import Prompt

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
# The value of each of these outputs is its text.
Textual = Regex | Choice | Grammar | Concat | AnyOf | Repeat | Text | Token | None
Variables = Mapping[str, Any] | None


class Model:
    """Get one from `load` or a `from_` function. Calls from all threads and tasks share its batch."""

    def __init__(self, core: ModelCore) -> None:
        self._core = core

    @property
    def vocabulary(self) -> Vocabulary:
        return self._core.prompter.vocabulary

    @overload
    def generate(self, prompt: Prompt, output: type[T], **options: Unpack[Options]) -> T: ...
    @overload
    def generate(self, prompt: Prompt, output: Textual = None, **options: Unpack[Options]) -> str: ...
    @overload
    def generate(self, prompt: Prompt, output: Tools, **options: Unpack[Options]) -> ToolReply: ...
    @overload
    def generate(self, prompt: Prompt, output: object, **options: Unpack[Options]) -> Any: ...
    def generate(self, prompt: Prompt, output: Any = None, **options: Unpack[Options]) -> Any:
        """One validated value. Without `output`, it is free text."""
        call = Call(self._core, output, options)
        attempts = Attempts(self._core, call, prompt)
        [[first]] = run_all(self._core, [attempts.request])
        return attempts.settle(first, attempts.call.value)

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
        # Compiling and tokenizing would hold up the event loop, so they run on another thread.
        call = await asyncio.to_thread(Call, self._core, output, options)
        attempts = await asyncio.to_thread(Attempts, self._core, call, prompt)
        with Submission(self._core) as submission:
            while True:
                submission.submit([attempts.request])
                ended = await submission.next_event_async()
                try:
                    return attempts.call.value(ended.job.result()[0])
                except OutputError as error:
                    await asyncio.to_thread(attempts.retry, error)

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
        if isinstance(prompts, str):
            raise UsageError("batch takes a list of prompts. For one, use generate.")
        return run_batch(self._core, Call(self._core, output, options), prompts, return_errors)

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
        call = Call(self._core, output, options)
        attempts = Attempts(self._core, call, prompt, wants_logprobs=True)
        [outputs] = run_all(self._core, [attempts.request_for(n)])
        # Each sample is retried on its own.
        return [copy.copy(attempts).settle(first, attempts.call.response) for first in outputs]

    def stream(
        self, prompt: Prompt, output: Any = None, *, as_text: bool = False, **options: Unpack[Options]
    ) -> Generator[Any]:
        """Pieces of text or, for JSON, partial values and then the validated one. Close it to stop."""
        # The stream is made outside the generator, so that a bad argument raises here and not later.
        stream = Stream(Call(self._core, output, options), prompt, as_text)

        def items() -> Generator[Any]:
            with Submission(self._core) as submission:
                submission.submit([stream.request], streams=True)
                while submission.is_open:
                    yield from stream.items(submission.next_event())

        return items()

    async def astream(
        self, prompt: Prompt, output: Any = None, *, as_text: bool = False, **options: Unpack[Options]
    ) -> AsyncGenerator[Any]:
        """`stream`, for asyncio."""
        call = await asyncio.to_thread(Call, self._core, output, options)
        stream = await asyncio.to_thread(Stream, call, prompt, as_text)
        with Submission(self._core) as submission:
            submission.submit([stream.request], streams=True)
            while submission.is_open:
                for item in stream.items(await submission.next_event_async()):
                    yield item

    def score(
        self, prompt: Prompt, text: str | Sequence[int], output: Any = None, **options: Unpack[Options]
    ) -> Score:
        """The log-probs of an output and of its end. Give token ids to score one exact tokenization."""
        [[scored]] = run_all(self._core, [Call(self._core, output, options).scoring_request(prompt, text)])
        return Score(scored.token_ids, scored.logprobs, scored.constrained_logprobs)

    @overload
    def classify(
        self, prompt: Prompt, choices: Any, *, calibrate: bool = ..., chat_template_kwargs: Variables = ...
    ) -> dict[Any, float]: ...
    @overload
    def classify(
        self,
        prompt: Iterable[Prompt],
        choices: Any,
        *,
        calibrate: bool = ...,
        chat_template_kwargs: Variables = ...,
    ) -> list[dict[Any, float]]: ...
    def classify(
        self, prompt: Any, choices: Any, *, calibrate: bool = True, chat_template_kwargs: Variables = None
    ) -> Any:
        """Each label's probability for one prompt, or a list of those for a list of prompts.

        `choices` is a list of labels, a dict of labels and their descriptions, a `Literal` or an `Enum`.
        `calibrate` takes out the liking for each label that the model shows when the text is empty.
        """
        return Classifier(self._core, choices, calibrate, chat_template_kwargs).classify(prompt)


def core_of(model: Model) -> ModelCore:
    """The inside of a model that a user has passed to us."""
    if not isinstance(model, Model):
        raise UsageError(f"this takes a model from structgen.load, not {model!r:.60}")
    return model._core
