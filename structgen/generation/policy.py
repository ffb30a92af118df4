"""A TorchRL policy whose log-probs are those of the masked distribution that it samples."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import torch
from tensordict import NonTensorStack, TensorDict, lazy_stack
from tensordict.nn import TensorDictModuleBase
from torch.nn.utils.rnn import pad_sequence
from torchrl.modules.distributions import LLMMaskedCategorical
from torchrl.modules.llm.policies import LogProbs, Masks, Text, Tokens

from structgen.backends.base import Completion, Job, Request
from structgen.backends.distributions import allowed_logits
from structgen.backends.samplers import Multinomial, sampled_distribution
from structgen.backends.transformers.forward import decoder_start
from structgen.compilers.base import one_of
from structgen.errors import UnsupportedError, UsageError
from structgen.generation.model import Model
from structgen.generation.options import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

_FULL_MASK = ("masks", "all_attention_mask")


class TorchRLPolicy(TensorDictModuleBase):  # type: ignore[misc]
    """Generates from `(input_mode, "prompt")`, or with `generate=False` scores `(input_mode, "full")`.

    Text is taken as it is, with no chat template, as TorchRL's own wrappers take it. The options are
    those of `Model.generate`; the temperature is 1 unless it is given.
    """

    def __init__(
        self,
        model: Model,
        output: Any = None,
        *,
        input_mode: Literal["text", "tokens"] = "text",
        generate: bool = True,
        pad_output: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        one_of("input_mode", input_mode, ("text", "tokens"))
        if options.get("jump_forward") or options.get("beams"):
            raise UsageError(
                "a policy draws every token from its distribution: no jump_forward, and no beams"
            )
        if not model._runner.gives_logprobs:
            raise UnsupportedError(
                "a policy needs log-probs, which this backend lacks. Use transformers or vLLM."
            )
        self.input_mode, self.generate, self.pad_output = input_mode, generate, pad_output
        self._model = model
        self._call = model._call(output, {"temperature": 1.0, **options, "jump_forward": False})
        self._draws = itertools.count()
        # A submodule, so that optimizers and losses find its parameters. vLLM's are out of reach.
        self.network: Any = getattr(getattr(model._runner, "forward", None), "model", None)
        self.in_keys = [(input_mode, "prompt"), *([] if generate else [(input_mode, "full")])]
        self.out_keys = ["text", "tokens", "log_probs", "masks"]

    def forward(self, tensordict: Any) -> Any:
        rows = self._rows(tensordict)
        jobs = [Job(self._sampling(row)) if self.generate else self._scoring(row) for row in rows]
        with self._model._running(jobs):
            results = [(job.request, job.future.result()[0]) for job in jobs]
        fields = [self._fields(row, *result) for row, result in zip(rows, results, strict=True)]
        if tensordict.ndim == 0:
            return tensordict.update(self._containers(fields[0], ()))
        if self.pad_output:
            return tensordict.update(self._containers(self._padded(fields), (len(rows),)))
        return lazy_stack(
            [row.copy().update(self._containers(own, ())) for row, own in zip(rows, fields, strict=True)]
        )

    @staticmethod
    def _rows(tensordict: Any) -> list[Any]:
        if tensordict.ndim > 1:
            raise UsageError(
                f"the policy takes one batch axis, not {tuple(tensordict.batch_size)}. Flatten it."
            )
        return list(tensordict.unbind(0)) if tensordict.ndim else [tensordict]

    def _read(self, row: Any, mode: str, part: str) -> Any:
        if (value := row.get((mode, part), None)) is None:
            raise UsageError(f"the TensorDict has no {(mode, part)!r}")
        return value if isinstance(value, str | torch.Tensor) else value.data

    def _prompt(self, row: Any, mode: str) -> list[int]:
        prompt = self._read(row, mode, "prompt")
        if isinstance(prompt, str):
            return self._model._prompter.encode_text(prompt)
        # The pad token may also be the end token that chat prompts hold, so only a mask can tell padding.
        mask = row.get(_FULL_MASK, None)
        mask = row.get("attention_mask", None) if mask is None else mask
        return list((prompt if mask is None else prompt[mask[: len(prompt)].bool()]).tolist())

    def _sampling(self, row: Any) -> Request:
        request = self._call.request(self._prompt(row, self.input_mode))
        if isinstance(sampler := request.sampler, Multinomial) and sampler.seed is not None:
            # A run repeats, but no two of its draws do.
            return replace(request, sampler=replace(sampler, seed=sampler.seed << 64 | next(self._draws)))
        return request

    def _response_tokens(self, row: Any) -> list[int]:
        start, full = len(self._read(row, "tokens", "prompt")), self._read(row, "tokens", "full")
        mask = row.get(_FULL_MASK, None)
        return list((full[start:] if mask is None else full[start:][mask[start:].bool()]).tolist())

    def _scoring(self, row: Any) -> Job:
        prompt = self._prompt(row, self.input_mode)
        if self.input_mode == "tokens":
            return self._call.scoring_job(prompt, self._response_tokens(row))
        start, full = self._read(row, "text", "prompt"), self._read(row, "text", "full")
        if not full.startswith(start):
            raise UsageError(
                '("text", "full") must start with ("text", "prompt"), after which the constraint begins'
            )
        return self._call.scoring_job(prompt, full[len(start) :])

    def _fields(self, row: Any, request: Request, completion: Completion) -> dict[str, Any]:
        prompt, response = torch.tensor(request.prompt), torch.tensor(completion.token_ids)
        text = (
            self._read(row, "text", "prompt")
            if self.input_mode == "text"
            else self._model.vocabulary.decode(request.prompt)
        )
        return {
            "prompt": prompt,
            "response": response,
            "logprobs": torch.tensor(completion.sampled_logprobs),
            "prompt_mask": torch.ones_like(prompt, dtype=torch.bool),
            "response_mask": torch.ones_like(response, dtype=torch.bool),
            "texts": {"prompt": text, "response": completion.text, "full": text + completion.text},
        }

    def _padded(self, fields: list[dict[str, Any]]) -> dict[str, Any]:
        """Prompts on the left, and responses on the right."""
        end = self._model.vocabulary.eos_token_ids[0]
        padded: dict[str, Any] = {
            name: pad_sequence(
                [own[name] for own in fields],
                batch_first=True,
                padding_value=end if name in ("prompt", "response") else 0,
                padding_side="left" if name.startswith("prompt") else "right",
            )
            for name in fields[0].keys() - {"texts"}
        }
        padded["texts"] = {
            part: NonTensorStack(*[own["texts"][part] for own in fields]) for part in fields[0]["texts"]
        }
        return padded

    def _containers(self, fields: dict[str, Any], batch_size: tuple[int, ...]) -> Any:
        prompt, response, logprobs = fields["prompt"], fields["response"], fields["logprobs"]
        before, during = fields["prompt_mask"], fields["response_mask"]
        shared = {"padded": self.pad_output, "batch_size": batch_size}
        containers = {
            "text": Text(**fields["texts"], batch_size=batch_size),
            "tokens": Tokens(
                prompt=prompt, response=response, full=torch.cat([prompt, response], -1), **shared
            ),
            # The prompt is given, so its tokens have probability 1.
            "log_probs": LogProbs(
                response=logprobs, full=torch.cat([torch.zeros(prompt.shape), logprobs], -1), **shared
            ),
            "masks": Masks(
                all_attention_mask=torch.cat([before, during], -1),
                all_assistant_mask=torch.cat([torch.zeros_like(before), during], -1),
                **shared,
            ),
        }
        return TensorDict(containers, batch_size=batch_size)

    def get_dist(self, tensordict: Any, **_: Any) -> Any:
        """The differentiable distribution of `("tokens", "full")`, under the same masks, for a loss."""
        self._model._forward("get_dist")
        all_logits, masks = [], []
        for row in self._rows(tensordict):
            response = self._response_tokens(row)
            start, width = len(self._read(row, "tokens", "prompt")), len(self._read(row, "tokens", "full"))
            logits = self._response_logits(self._call.request(self._prompt(row, "tokens")), response)
            after = width - start - len(response)
            all_logits.append(torch.nn.functional.pad(logits, (0, 0, start, after)))
            masks.append(
                torch.tensor([False] * start + [True] * len(response) + [False] * after, device=logits.device)
            )
        logits, mask = (
            pad_sequence(parts, batch_first=True, padding_side="left") for parts in (all_logits, masks)
        )
        return (
            LLMMaskedCategorical(logits, mask)
            if tensordict.ndim
            else LLMMaskedCategorical(logits[0], mask[0])
        )

    def _response_logits(self, request: Request, response: Sequence[int]) -> torch.Tensor:
        def ids(tokens: Sequence[int]) -> torch.Tensor:
            return torch.tensor([tokens], device=self.network.device)

        if self.network.config.is_encoder_decoder:
            inputs = {
                "input_ids": ids(request.prompt),
                "decoder_input_ids": ids([*decoder_start(self.network), *response[:-1]]),
            }
        else:
            inputs = {"input_ids": ids([*request.prompt, *response[:-1]])}
        logits = self.network(**inputs, use_cache=False).logits[0, -len(response) :].float()
        vocabulary = self._model.vocabulary
        matcher = request.matcher()
        rows = []
        for count, (token, row) in enumerate(zip(response, logits, strict=True)):
            masked, _ = allowed_logits(row, matcher, vocabulary, may_end=count >= request.min_tokens)
            rows.append(sampled_distribution(request.sampler, masked.log_softmax(-1)))
            if matcher and not matcher.advance(token):
                raise UsageError(
                    f"token {count} of a response is not one that this policy's constraint allows"
                )
        # Minus infinity would make the entropy's gradient NaN.
        return torch.stack(rows).clamp(min=-1e4)
