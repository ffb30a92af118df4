"""Runs a model's calls in vLLM's own loop."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import uuid
from dataclasses import replace
from typing import Any

from structgen.backends.connection import Connection, ModelName
from structgen.backends.vllm.requests import SCORED_KEY, guides_for, is_own_request, vllm_args
from structgen.decoding.job import Job
from structgen.decoding.job_queue import JobQueue
from structgen.decoding.request import Request
from structgen.decoding.samplers import MinPFirst, Multinomial, Sampler
from structgen.decoding.torch_logits import TorchLogits
from structgen.decoding.transcript import Transcript, transcripts_for
from structgen.errors import ModelError, UnsupportedError, UsageError
from structgen.extras import require
from structgen.guides.vocabulary import Vocabulary
from structgen.prompts.prompter import Prompter
from structgen.prompts.tokenizer import tokenizer_for

_PROCESSORS = ("VLLMLogitsProcessor", "VLLMBatchUpdateLogitsProcessor")
# This many of the likeliest tokens are enough to tell whether the budget overruled the model.
_LIKELIEST = 5
# vLLM raises any lower temperature to this.
_LEAST_TEMPERATURE = 0.01


def _is_ours(processor: Any) -> bool:
    name = processor if isinstance(processor, str) else f"{processor.__module__}:{processor.__name__}"
    return name.startswith("structgen") and name.rpartition(":")[2] in _PROCESSORS


def _processor_name() -> str:
    """The name of the processor that fits the model runner of the installed vLLM."""
    try:
        has_slots = importlib.util.find_spec("vllm.v1.worker.gpu.sample.logits_processor") is not None
    except ImportError:
        has_slots = False
    is_older = not has_slots or os.environ.get("VLLM_USE_V2_MODEL_RUNNER") == "0"
    return "structgen:VLLMBatchUpdateLogitsProcessor" if is_older else "structgen:VLLMLogitsProcessor"


def load(name: ModelName, batch_size: int | None, **options: Any) -> Connection:
    vllm = require("vllm", "vllm")
    processors = list(options.pop("logits_processors", None) or ())
    if not any(map(_is_ours, processors)):
        processors.append(_processor_name())
    options.setdefault("max_logprobs", -1)
    if batch_size is not None:
        options.setdefault("max_num_seqs", batch_size)
    try:
        llm = vllm.LLM(model=os.fspath(name), logits_processors=processors, **options)
    except Exception as error:
        # The hub and the host raise errors of their own kinds.
        raise ModelError(f"vLLM can't load the model {os.fspath(name)!r}: {error!s:.300}") from error
    return connect(llm)


def connect(llm: Any) -> Connection:
    config = getattr(getattr(llm, "llm_engine", None), "model_config", None)
    if config is None:
        raise UsageError(f"from_vllm takes a vllm.LLM, not a {type(llm).__name__}")
    if not any(map(_is_ours, config.logits_processors or ())):
        raise UsageError(
            "this LLM has no processor of structgen's.\n"
            f'Make it with LLM(..., logits_processors=["{_processor_name()}"], max_logprobs=-1).'
        )
    vocabulary = guides_for(config).vocabulary
    prompter = Prompter(tokenizer_for(llm.get_tokenizer(), vocabulary), vocabulary, config.max_model_len)
    loop = VLLMLoop(llm, vocabulary)
    return Connection(
        config.model,
        prompter,
        loop,
        check_request=loop.logprob_count,
        generation_config=config.try_get_generation_config(),
    )


def _as_in_vllm(sampler: Sampler) -> Sampler:
    """The sampler whose log-probabilities are those that vLLM draws by. The RL policy reports them."""
    if not isinstance(sampler, Multinomial):
        return sampler
    return MinPFirst(**vars(replace(sampler, temperature=max(sampler.temperature, _LEAST_TEMPERATURE))))


class VLLMLoop:
    """A `Loop` that steps vLLM's offline `LLMEngine`, with a request there for each sample."""

    def __init__(self, llm: Any, vocabulary: Vocabulary) -> None:
        self._llm, self._host, self._vocabulary = llm, llm.llm_engine, vocabulary
        config = self._host.model_config
        self._is_raw = config.logprobs_mode == "raw_logprobs"
        self._most_logprobs = len(vocabulary) if config.max_logprobs == -1 else config.max_logprobs
        # It takes on twice what the host runs at once, so that the host never waits for us.
        self.capacity: int = 2 * self._host.vllm_config.scheduler_config.max_num_seqs
        self._running: dict[str, Transcript] = {}

    def work(self, queue: JobQueue) -> None:
        is_own_request.set(True)
        try:
            while self._running or queue.peek():
                while len(self._running) < self.capacity and queue.peek():
                    self._admit(queue.take())
                self._step()
        finally:
            # Requests are left only if the host has raised, and then the runner fails their jobs.
            left, self._running = list(self._running), {}
            if left:
                with contextlib.suppress(Exception):
                    self._host.abort_request(left)

    def _admit(self, job: Job) -> None:
        try:
            for transcript in transcripts_for(job, self._vocabulary, _as_in_vllm(job.request.sampler)):
                name, prompt = f"structgen-{uuid.uuid4().hex}", {"prompt_token_ids": list(job.request.prompt)}
                self._host.add_request(name, prompt, self._params(job.request, transcript.seed))
                self._running[name] = transcript
        except Exception as error:
            job.fail(error)

    def _step(self) -> None:
        if over := [name for name, transcript in self._running.items() if transcript.is_over]:
            self._host.abort_request(over)
            for name in over:
                del self._running[name]
        for output in self._host.step() if self._running else ():
            if transcript := self._running.get(output.request_id):
                try:
                    self._read(transcript, output.outputs[0])
                except Exception as error:
                    transcript.job.fail(error)

    def logprob_count(self, request: Request) -> int | None:
        """How many log-probs to ask vLLM for at each token. It raises if vLLM is set to give too few."""
        if not request.wants_logprobs:
            return min(_LIKELIEST, self._most_logprobs) if request.guide and self._is_raw else None
        if not self._is_raw or self._most_logprobs < len(self._vocabulary):
            raise UnsupportedError(
                "respond, score and classify need the log-probs of all tokens.\n"
                'Make the LLM with max_logprobs=-1, and leave logprobs_mode at "raw_logprobs".'
            )
        return -1

    def _params(self, request: Request, seed: int | None) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        settings: dict[str, Any] = {"temperature": 0.0, "max_tokens": request.max_tokens}
        if request.tokens_to_score is not None:
            settings |= {
                "max_tokens": len(request.tokens_to_score),
                "extra_args": {SCORED_KEY: list(request.tokens_to_score)},
            }
        else:
            settings |= {"min_tokens": request.min_tokens, "ignore_eos": request.ignore_eos}
            if request.guide:
                settings["extra_args"] = vllm_args(request.guide)
            if isinstance(sampler := request.sampler, Multinomial):
                settings |= {
                    "temperature": max(sampler.temperature, _LEAST_TEMPERATURE),
                    "top_k": sampler.top_k or 0,
                    "seed": seed,
                }
                settings |= {"top_p": max(sampler.top_p, 1e-9), "min_p": sampler.min_p}
        return SamplingParams(
            **settings,
            logprobs=self.logprob_count(request),
            flat_logprobs=True,
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
        )

    def _read(self, transcript: Transcript, output: Any) -> None:
        """Records the tokens that one step of the host has added to a request."""
        import torch

        flat = output.logprobs
        for place, token in enumerate(output.token_ids):
            span = slice(flat.start_indices[place], flat.end_indices[place]) if flat else slice(0)
            tokens, values = (flat.token_ids[span], flat.logprobs[span]) if flat else ([], [])
            if transcript.job.request.wants_logprobs:
                row = torch.full((len(self._vocabulary),), -torch.inf)
                row.index_put_((torch.tensor(tokens),), torch.tensor(values))
                transcript.take(token, TorchLogits(row))
            else:
                ranked = sorted(zip(values, tokens, strict=True), reverse=True)
                transcript.take(token, likeliest=[likely for _, likely in ranked])
        if output.finish_reason:
            transcript.end(output.finish_reason)
