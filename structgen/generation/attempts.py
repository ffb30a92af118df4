"""Sends a validator's message back to the model, and asks for another answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from structgen.decoding.output import Output
from structgen.decoding.request import Request
from structgen.errors import ContextLengthExceededError, OutputError, UsageError, note_earlier_attempts
from structgen.generation.call import Call
from structgen.generation.core import ModelCore
from structgen.generation.submission import run_all
from structgen.prompts import notes
from structgen.prompts.writer import Prompt

T = TypeVar("T")


class Attempts:
    """The attempts at one prompt. `request` is the next one to run, and `call` makes values of them."""

    def __init__(self, core: ModelCore, call: Call, prompt: Prompt, wants_logprobs: bool = False) -> None:
        self._core, self._wants_logprobs = core, wants_logprobs
        self._prompt: Any = list(prompt) if isinstance(prompt, Iterator) else prompt
        self.call = call.about(self._prompt)
        self._errors: tuple[OutputError, ...] = ()
        self.request = self.request_for(1)
        if call.retries and hasattr(next(iter(self._prompt), None), "__index__"):
            raise UsageError(
                "retries add to the conversation, so they need a text or messages, not token ids"
            )

    def request_for(self, n: int) -> Request:
        return replace(self.call.request(self._prompt, n), wants_logprobs=self._wants_logprobs)

    def retry(self, error: OutputError) -> Request:
        """The request for the next attempt. If none is left, or none fits, it raises the error."""
        if len(self._errors) < self.call.retries:
            self._prompt = self._with_feedback(error)
            try:
                self.request = self.request_for(1)
            except ContextLengthExceededError:
                pass
            else:
                self._errors = (*self._errors, error)
                return self.request
        note_earlier_attempts(error, self._errors)
        raise error

    def settle(self, output: Output, convert: Callable[[Output], T]) -> T:
        """What `convert` makes of this output or, if a validator rejects that, of a retry's."""
        while True:
            try:
                return convert(output)
            except OutputError as error:
                request = self.retry(error)
            [[output]] = run_all(self._core, [request])

    def _with_feedback(self, error: OutputError) -> Prompt:
        prompter, feedback = self._core.prompter, notes.retry_note(_complaints(error))
        if not prompter.has_chats:
            return f"{self._prompt}\n{error.text}\n\n{feedback}\n"
        messages = (
            [{"role": "user", "content": self._prompt}] if isinstance(self._prompt, str) else self._prompt
        )
        answer = {"role": "assistant", "content": error.text}
        if prompter.names_a_special_token(error.text):
            # The model may have copied the name from a user's text, and only a user's turn keeps it as text.
            answer, feedback = {**answer, "content": "..."}, f"You answered: {error.text}\n{feedback}"
        return [*messages, answer, {"role": "user", "content": feedback}]


def _complaints(error: OutputError) -> list[str]:
    """Each validator's message after its field's name, without the links and codes that Pydantic adds."""
    import pydantic  # This import is late because Pydantic takes long to load.

    if not isinstance(error.__cause__, pydantic.ValidationError):
        return [str(error.__cause__ or error.args[0])]
    complaints = []
    for fault in error.__cause__.errors():
        place = ".".join(map(str, fault["loc"]))
        message = fault["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
        complaints.append(f"{place}: {message}" if place else message)
    return complaints
