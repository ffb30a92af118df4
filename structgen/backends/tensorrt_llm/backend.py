"""A model's calls on TensorRT-LLM's LLM API."""

from __future__ import annotations

import asyncio
import contextlib
import os
from typing import Any

from structgen.backends.base import Job, ModelName, Request, Runner
from structgen.backends.prompter import Prompter, vocabulary_of
from structgen.backends.samplers import Multinomial
from structgen.backends.tensorrt_llm.hooks import TensorRTLogitsProcessor, check_engine
from structgen.backends.transcript import Transcript, transcripts_for
from structgen.errors import ModelError, UnsupportedError
from structgen.extras import require

# Its own default for `max_batch_size`.
_BATCH_SIZE = 2048


def load(name: ModelName, **options: Any) -> Any:
    library = require("tensorrt_llm", "tensorrt-llm")
    try:
        return library.LLM(model=os.fspath(name), **{"disable_overlap_scheduler": True, **options})
    except Exception as error:  # the hub and the engine raise errors of their own
        raise ModelError(f"TensorRT-LLM can't load the model {os.fspath(name)!r}: {error!s:.300}") from error


def prompter_for(llm: Any) -> Prompter:
    check_engine(llm)
    if llm.tokenizer is None:
        raise ModelError("this engine has no tokenizer. Make it without skip_tokenizer_init.")
    tokenizer = getattr(llm.tokenizer, "tokenizer", llm.tokenizer)
    # It has no public view of the model's configs. Without them, the tokenizer and the settings say enough.
    config, generation = getattr(llm, "_hf_model_config", None), getattr(llm, "_generation_config", None)
    vocabulary = vocabulary_of(tokenizer, getattr(generation, "eos_token_id", None), None)
    window = getattr(llm.args, "max_seq_len", None) or getattr(config, "max_position_embeddings", None)
    return Prompter(tokenizer, vocabulary, window)


class TensorRTRunner(Runner):
    gives_logprobs = False

    def __init__(self, llm: Any, prompter: Prompter) -> None:
        self._llm, self._vocabulary = llm, prompter.vocabulary
        super().__init__(2 * (getattr(llm.args, "max_batch_size", None) or _BATCH_SIZE))

    def _work(self) -> None:
        asyncio.run(self._await_streams())

    async def _await_streams(self) -> None:
        running: set[asyncio.Task[None]] = set()
        while self._goes_on(bool(running)):
            while self.waiting and len(running) < self.capacity:
                running.update(map(asyncio.create_task, map(self._run, self._admit(self._next_job()))))
            if running:  # with a timeout, to see new jobs
                _, running = await asyncio.wait(running, timeout=0.01)

    def _admit(self, job: Job) -> list[Transcript]:
        try:
            if job.request.given is not None:
                raise UnsupportedError(
                    "score and classify don't run on TensorRT-LLM, which reports log-probs only after the "
                    "mask.\nUse transformers or vLLM."
                )
            return [] if job.future.done() else transcripts_for(job, self._vocabulary, "TensorRT-LLM")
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
                if output.finish_reason == "stop":  # it leaves the end token out
                    stop = output.stop_reason
                    transcript.take(stop if isinstance(stop, int) else self._vocabulary.eos_token_ids[0])
                if transcript.is_over or output.finish_reason:
                    return transcript.end(output.finish_reason)
            transcript.end(None)
        except Exception as error:
            transcript.job.fail(error)
        finally:
            if stream is not None and not stream.finished:
                with contextlib.suppress(Exception):  # the engine may have died
                    stream.abort()

    def _params(self, request: Request, seed: int | None) -> Any:
        from tensorrt_llm import SamplingParams

        settings: dict[str, Any] = {
            "max_tokens": request.max_tokens,
            "min_tokens": request.min_tokens or None,
        }
        if guide := request.guide:
            if request.min_tokens:
                raise UnsupportedError(
                    "TensorRT-LLM applies min_tokens after the mask, which could empty it. Leave it out."
                )
            budget = request.max_tokens if guide._keeps_budget else None
            settings["logits_processor"] = TensorRTLogitsProcessor(guide, self._llm, max_tokens=budget)
        if isinstance(sampler := request.sampler, Multinomial):
            settings |= {"temperature": sampler.temperature, "top_k": sampler.top_k, "seed": seed}
            settings |= {"top_p": max(sampler.top_p, 1e-9), "min_p": sampler.min_p or None}
        return SamplingParams(**settings, ignore_eos=request.ignore_eos, detokenize=False)
