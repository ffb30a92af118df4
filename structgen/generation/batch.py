"""Runs one call on many prompts at once, for `Model.batch`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from structgen.errors import OutputError
from structgen.generation.attempts import Attempts
from structgen.generation.call import Call
from structgen.generation.core import ModelCore
from structgen.generation.submission import Submission
from structgen.progress import with_progress
from structgen.prompts.writer import Prompt

# A batch that ends sooner than this shows no progress bar.
_PROGRESS_DELAY_SECONDS = 2


def run_batch(core: ModelCore, call: Call, prompts: Iterable[Prompt], return_errors: bool) -> list[Any]:
    """Each prompt's value, in order. With `return_errors`, an error stands in its prompt's place."""
    results: dict[int, Any] = {}

    @contextlib.contextmanager
    def errors_kept_at(number: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A validator is the user's own code, so its error can be of any kind.
            if not return_errors:
                raise
            results[number] = error

    attempts: dict[int, Attempts] = {}
    for number, prompt in enumerate(prompts):
        with errors_kept_at(number):
            attempts[number] = Attempts(core, call, prompt)
    with Submission(core) as submission:
        numbers = dict(
            zip(submission.submit(own.request for own in attempts.values()), attempts, strict=True)
        )

        def settle_a_prompt() -> None:
            while True:
                job = submission.next_event().job
                number = numbers.pop(job)
                with errors_kept_at(number):
                    try:
                        results[number] = attempts[number].call.value(job.result()[0])
                    except OutputError as error:
                        [retry] = submission.submit([attempts[number].retry(error)])
                        numbers[retry] = number
                        continue
                return

        for _ in with_progress(range(len(attempts)), unit="prompt", delay=_PROGRESS_DELAY_SECONDS):
            settle_a_prompt()
    return [results[number] for number in range(len(results))]
