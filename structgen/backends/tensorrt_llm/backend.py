"""Runs a model's calls in TensorRT-LLM's own loop, through its LLM API."""

from __future__ import annotations

import asyncio
import contextlib
import os
from functools import partial
from typing import Any

from structgen.backends.connection import Connection, ModelName
from structgen.backends.tensorrt_llm.hooks import TensorRTLogitsProcessor
from structgen.backends.tensorrt_llm.settings import check_request, check_settings, with_safe_defaults
from structgen.decoding.job import Job
from structgen.decoding.job_queue import JobQueue
from structgen.decoding.request import Request
from structgen.decoding.samplers import Multinomial
from structgen.decoding.transcript import Transcript, transcripts_for
from structgen.errors import ContextLengthExceededError, ModelError
from structgen.extras import require
from structgen.guides.interface import keeps_budget
from structgen.prompts.prompter import Prompter
from structgen.prompts.tokenizer import read_vocabulary, tokenizer_for

# This is TensorRT-LLM's own default for `max_batch_size`.
_BATCH_SIZE = 2048
# The loop looks for new jobs this often.
_POLL_SECONDS = 0.01
# A host that has not confirmed an abort after this long is taken for dead.
_ABORT_SECONDS = 60


def load(name: ModelName, batch_size: int | None, **options: Any) -> Connection:
    library = require("tensorrt_llm", "tensorrt-llm")
    options = with_safe_defaults(library, options)
    if batch_size is not None:
        options.setdefault("max_batch_size", batch_size)
    try:
        llm = library.LLM(model=os.fspath(name), **options)
    except Exception as error:
        # The hub and the host raise errors of their own kinds.
        raise ModelError(f"TensorRT-LLM can't load the model {os.fspath(name)!r}: {error!s:.300}") from error
    return connect(llm)


def connect(llm: Any) -> Connection:
    check_settings(llm)
    if llm.tokenizer is None:
        raise ModelError("this LLM has no tokenizer. Make it without skip_tokenizer_init.")
    tokenizer = getattr(llm.tokenizer, "tokenizer", llm.tokenizer)
    # The host has no public view of the model's configs. If these go away, its settings say enough.
    config, generation = getattr(llm, "_hf_model_config", None), getattr(llm, "_generation_config", None)
    vocabulary = read_vocabulary(tokenizer, getattr(generation, "eos_token_id", None), None)
    window = getattr(llm.args, "max_seq_len", None) or getattr(config, "max_position_embeddings", None)
    prompter = Prompter(tokenizer_for(tokenizer, vocabulary), vocabulary, window)
    settings = generation.to_diff_dict() if generation else {}
    loop = TensorRTLoop(llm, prompter)
    return Connection(llm.args.model, prompter, loop, partial(check_request, llm), generation_config=settings)


async def _abort(stream: Any) -> None:
    """Reads the last reply too. If that came after its event loop had stopped, the host would wake nobody."""
    stream.abort()
    async for _ in stream:
        pass


class TensorRTLoop:
    """A `Loop` that streams each sample from TensorRT-LLM in an asyncio task of its own."""

    def __init__(self, llm: Any, prompter: Prompter) -> None:
        self._llm, self._prompter, self._vocabulary = llm, prompter, prompter.vocabulary
        # It takes on twice what the host runs at once, so that the host never waits for us.
        self.capacity = 2 * (getattr(llm.args, "max_batch_size", None) or _BATCH_SIZE)

    def work(self, queue: JobQueue) -> None:
        asyncio.run(self._await_streams(queue))

    async def _await_streams(self, queue: JobQueue) -> None:
        running: set[asyncio.Task[None]] = set()
        while running or queue.peek():
            while len(running) < self.capacity and queue.peek():
                running.update(asyncio.create_task(self._run(own)) for own in self._admit(queue.take()))
            if running:
                _, running = await asyncio.wait(running, timeout=_POLL_SECONDS)

    def _admit(self, job: Job) -> list[Transcript]:
        try:
            return transcripts_for(job, self._vocabulary)
        except Exception as error:
            job.fail(error)
            return []

    async def _run(self, transcript: Transcript) -> None:
        request, taken, stream = transcript.job.request, 0, None
        try:
            params = self._params(request, transcript.seed)
            stream = self._llm.generate_async(list(request.prompt), params, streaming=True)
            async for result in stream:
                output = result.outputs[0]
                for token in output.token_ids[taken:]:
                    transcript.take(token)
                taken = len(output.token_ids)
                if output.finish_reason == "stop":
                    # The host trims a stop token from what it reports, and some versions trim the end token.
                    stop = output.stop_reason
                    transcript.take(stop if isinstance(stop, int) else self._vocabulary.eos_token_ids[0])
                if output.finish_reason == "length" and not transcript.is_over:
                    raise self._learn_window(request, taken)
                if transcript.is_over or output.finish_reason:
                    return transcript.end(output.finish_reason)
            transcript.end(None)
        except Exception as error:
            transcript.job.fail(error)
        finally:
            if stream is not None and not stream.finished:
                # The host may have died, and then there is nothing to abort.
                with contextlib.suppress(Exception):
                    await asyncio.wait_for(_abort(stream), _ABORT_SECONDS)

    def _learn_window(self, request: Request, written: int) -> ContextLengthExceededError:
        """A worker's window can be smaller than the `LLM`'s settings say. Later calls keep within it."""
        window = self._prompter.context_window = len(request.prompt) + written
        return ContextLengthExceededError(len(request.prompt), request.max_tokens, window)

    def _params(self, request: Request, seed: int | None) -> Any:
        from tensorrt_llm import SamplingParams

        settings: dict[str, Any] = {
            "max_tokens": request.max_tokens,
            "min_tokens": request.min_tokens or None,
        }
        if not request.ignore_eos:
            # Older versions stop only at the tokenizer's own end token.
            settings["stop_token_ids"] = list(self._vocabulary.eos_token_ids)
        if guide := request.guide:
            budget = request.max_tokens if keeps_budget(guide) else None
            settings["logits_processor"] = TensorRTLogitsProcessor(guide, self._llm, max_tokens=budget)
        if isinstance(sampler := request.sampler, Multinomial):
            settings |= {"temperature": sampler.temperature, "top_k": sampler.top_k, "seed": seed}
            settings |= {"top_p": max(sampler.top_p, 1e-9), "min_p": sampler.min_p or None}
        return SamplingParams(**settings, ignore_eos=request.ignore_eos, detokenize=False)
