"""Runs one call on many prompts at once, for `Model.batch`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from structgen.decoding.request import Request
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

    requests: dict[int, Request] = {}
    for number, prompt in enumerate(prompts):
        with errors_kept_at(number):
            requests[number] = call.value_request(prompt)
    with Submission(core) as submission:
        numbers = dict(zip(submission.submit(requests.values()), requests, strict=True))
        for _ in with_progress(range(len(numbers)), unit="prompt", delay=_PROGRESS_DELAY_SECONDS):
            job = submission.next_event().job
            with errors_kept_at(numbers[job]):
                results[numbers[job]] = call.value(job.result()[0])
    return [results[number] for number in range(len(results))]
