"""A model's calls on vLLM's offline engine."""

from __future__ import annotations

import importlib.util
import os
import uuid
from typing import Any

from structgen.backends.base import Job, ModelName, Request, Runner
from structgen.backends.prompter import Prompter
from structgen.backends.samplers import Multinomial
from structgen.backends.transcript import Transcript, transcripts_for
from structgen.backends.vllm.requests import SCORED_KEY, guides_for, is_own_request, vllm_args
from structgen.errors import ModelError, UnsupportedError, UsageError
from structgen.extras import require

_PROCESSORS = ("VLLMLogitsProcessor", "VLLMBatchUpdateLogitsProcessor")
# So many of the likeliest tokens tell whether the budget banned the model's wish.
_LIKELIEST = 5


def _is_ours(processor: Any) -> bool:
    name = processor if isinstance(processor, str) else f"{processor.__module__}:{processor.__name__}"
    return name.startswith("structgen") and name.rpartition(":")[2] in _PROCESSORS


def _processor_name() -> str:
    try:
        has_slots = importlib.util.find_spec("vllm.v1.worker.gpu.sample.logits_processor") is not None
    except ImportError:
        has_slots = False
    is_older = not has_slots or os.environ.get("VLLM_USE_V2_MODEL_RUNNER") == "0"
    return f"structgen:{_PROCESSORS[is_older]}"


def load(name: ModelName, **options: Any) -> Any:
    vllm = require("vllm", "vllm")
    processors = list(options.pop("logits_processors", None) or ())
    processors += [] if any(map(_is_ours, processors)) else [_processor_name()]
    try:
        return vllm.LLM(
            model=os.fspath(name), logits_processors=processors, **{"max_logprobs": -1, **options}
        )
    except Exception as error:  # the hub and the engine raise errors of their own
        raise ModelError(f"vLLM can't load the model {os.fspath(name)!r}: {error!s:.300}") from error


def prompter_for(llm: Any) -> Prompter:
    config = getattr(getattr(llm, "llm_engine", None), "model_config", None)
    if config is None:
        raise UsageError(f"from_vllm takes a vllm.LLM, not a {type(llm).__name__}")
    if not any(map(_is_ours, config.logits_processors or ())):
        raise UsageError(
            "this engine has no processor of structgen's.\n"
            f'Make it with LLM(..., logits_processors=["{_processor_name()}"], max_logprobs=-1).'
        )
    return Prompter(llm.get_tokenizer(), guides_for(config).vocabulary, config.max_model_len)


class VLLMRunner(Runner):
    def __init__(self, llm: Any, prompter: Prompter) -> None:
        self._llm, self._engine, self._vocabulary = llm, llm.llm_engine, prompter.vocabulary
        config = self._engine.model_config
        self._is_raw = config.logprobs_mode == "raw_logprobs"
        self._most_logprobs = len(self._vocabulary) if config.max_logprobs == -1 else config.max_logprobs
        # Twice what runs at once, so that the engine never waits for us.
        super().__init__(2 * self._engine.vllm_config.scheduler_config.max_num_seqs)
        self._running: dict[str, Transcript] = {}

    def _work(self) -> None:
        is_own_request.set(True)
        while self._goes_on(bool(self._running)):
            while self.waiting and len(self._running) < self.capacity:
                self._admit(self._next_job())
            try:
                self._step()
            except Exception as error:  # the engine has died
                for transcript in self._running.values():
                    transcript.job.fail(error)
                self._running.clear()

    def _admit(self, job: Job) -> None:
        try:
            for transcript in () if job.future.done() else transcripts_for(job, self._vocabulary, "vLLM"):
                name, prompt = f"structgen-{uuid.uuid4().hex}", {"prompt_token_ids": list(job.request.prompt)}
                self._engine.add_request(name, prompt, self._params(job.request, transcript.seed))
                self._running[name] = transcript
        except Exception as error:
            job.fail(error)

    def _step(self) -> None:
        if over := [name for name, transcript in self._running.items() if transcript.is_over]:
            self._engine.abort_request(over)
            for name in over:
                del self._running[name]
        for output in self._engine.step() if self._running else ():
            if transcript := self._running.get(output.request_id):
                try:
                    self._read(transcript, output.outputs[0])
                except Exception as error:
                    transcript.job.fail(error)

    def _logprob_count(self, request: Request) -> int | None:
        if not request.wants_logprobs:
            return min(_LIKELIEST, self._most_logprobs) if request.guide and self._is_raw else None
        if not self._is_raw or self._most_logprobs < len(self._vocabulary):
            raise UnsupportedError(
                "respond, score and classify need the log-probs of all tokens.\n"
                'Make the engine with max_logprobs=-1, and leave logprobs_mode at "raw_logprobs".'
            )
        return -1

    def _params(self, request: Request, seed: int | None) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        settings: dict[str, Any] = {"temperature": 0.0, "max_tokens": request.max_tokens}
        if request.given is not None:
            settings |= {"max_tokens": len(request.given), "extra_args": {SCORED_KEY: list(request.given)}}
        else:
            settings |= {"min_tokens": request.min_tokens, "ignore_eos": request.ignore_eos}
            settings |= {"extra_args": vllm_args(request.guide)} if request.guide else {}
            if isinstance(sampler := request.sampler, Multinomial):
                settings |= {"temperature": sampler.temperature, "top_k": sampler.top_k or 0, "seed": seed}
                settings |= {"top_p": max(sampler.top_p, 1e-9), "min_p": sampler.min_p}
        return SamplingParams(
            **settings,
            logprobs=self._logprob_count(request),
            flat_logprobs=True,
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
        )

    def _read(self, transcript: Transcript, output: Any) -> None:
        import torch

        flat = output.logprobs
        for place, token in enumerate(output.token_ids):
            span = slice(flat.start_indices[place], flat.end_indices[place]) if flat else slice(0)
            tokens, values = (flat.token_ids[span], flat.logprobs[span]) if flat else ([], [])
            if transcript.job.request.wants_logprobs:
                row = torch.full((len(self._vocabulary),), -torch.inf)
                transcript.take(token, row.index_put_((torch.tensor(tokens),), torch.tensor(values)))
            else:
                transcript.take(
                    token, likeliest=[t for _, t in sorted(zip(values, tokens, strict=True))][::-1]
                )
        if output.finish_reason:
            transcript.end(output.finish_reason)
