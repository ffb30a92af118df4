"""A job is a request that has been submitted. The caller's thread and the model's thread share it."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable

from structgen.decoding.output import Output
from structgen.decoding.request import Request
from structgen.errors import ModelError, StructgenError


class Job:
    """It ends once: with outputs, with an error, or by being cancelled.

    `report` is called on the model's thread, with each new piece of text if the job streams, and with None
    when it has outputs or an error.
    """

    def __init__(self, request: Request, report: Callable[[Job, str | None], None], streams: bool) -> None:
        self.request, self._report, self._streams = request, report, streams
        self.outputs: list[Output] = []
        self.error: BaseException | None = None
        self.is_over = False
        # By `time.perf_counter`, these say when a loop took the job on, and when it ended.
        self.began = self.ended = time.perf_counter()
        self._characters_sent = 0

    def stream(self, output: Output) -> None:
        """Reports the text that has settled since the last call."""
        if self._streams and (piece := output.settled_text(self._characters_sent)):
            self._characters_sent += len(piece)
            self._report(self, piece)

    def finish(self, outputs: list[Output]) -> None:
        self._end(outputs, None)

    def fail(self, error: BaseException) -> None:
        """Ends the job with one of structgen's errors. Any other kind becomes the cause of a `ModelError`."""
        # The frames of a failed pass hold its tensors, which may be all the memory that there is.
        traceback.clear_frames(error.__traceback__)
        if not isinstance(error, StructgenError):
            cause, error = error, ModelError(f"the model failed: {type(error).__name__}: {error}")
            error.__cause__ = cause
        self._end([], error)

    def abandon(self) -> None:
        """Ends the job because the process is exiting. A daemon thread that waits for it ends quietly."""
        self._end([], SystemExit())

    def cancel(self) -> None:
        """The loop drops a cancelled job at its next step."""
        self.is_over = True

    def _end(self, outputs: list[Output], error: BaseException | None) -> None:
        if not self.is_over:
            self.outputs, self.error, self.ended = outputs, error, time.perf_counter()
            self.is_over = True
            self._report(self, None)

    def result(self) -> list[Output]:
        """The outputs of a job that has ended. It raises the job's error, if there is one."""
        if self.error is not None:
            raise self.error
        return self.outputs
