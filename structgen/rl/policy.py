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

from structgen.compilers.base import one_of
from structgen.errors import UsageError
from structgen.generation.interface import (
    Call,
    Model,
    Multinomial,
    Options,
    Output,
    Request,
    TorchLogits,
    core_of,
    run_all,
)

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
        if (
            options.get("jump_forward")
            or options.get("beams")
            or options.get("repair")
            or options.get("retries")
        ):
            raise UsageError(
                "a policy draws every token from its distribution: no jump_forward, beams, repair or retries"
            )
        self._core = core = core_of(model)
        core.backend.require("logprobs", "a policy, which needs log-probs,")
        self.input_mode, self.generate, self.pad_output = input_mode, generate, pad_output
        self._vocabulary = model.vocabulary
        self._call = Call(
            core, output, {"temperature": 1.0, **options, "jump_forward": False, "repair": False}
        )
        self._draws = itertools.count()
        # As a submodule, it lets optimizers and losses find the parameters. vLLM's are out of reach.
        self.network: Any = core.connection.network.module if core.connection.network else None
        self.in_keys = [(input_mode, "prompt"), *([] if generate else [(input_mode, "full")])]
        self.out_keys = ["text", "tokens", "log_probs", "masks"]

    def forward(self, tensordict: Any) -> Any:
        rows = self._rows(tensordict)
        requests = map(self._sampling if self.generate else self._scoring, rows)
        results = run_all(self._core, requests)
        fields = [self._fields(row, output) for row, [output] in zip(rows, results, strict=True)]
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
            return self._core.prompter.encode_text(prompt)
        # The pad token may also be the end token that chat prompts hold, so only a mask can tell padding.
        mask = row.get(_FULL_MASK, None)
        mask = row.get("attention_mask", None) if mask is None else mask
        return list((prompt if mask is None else prompt[mask[: len(prompt)].bool()]).tolist())

    def _sampling(self, row: Any) -> Request:
        request = self._call.request(self._prompt(row, self.input_mode))
        if isinstance(sampler := request.sampler, Multinomial) and sampler.seed is not None:
            # Each draw gets a seed of its own, so that a run repeats but no two of its draws are alike.
            return replace(request, sampler=replace(sampler, seed=sampler.seed << 64 | next(self._draws)))
        return request

    def _response_tokens(self, row: Any) -> list[int]:
        start, full = len(self._read(row, "tokens", "prompt")), self._read(row, "tokens", "full")
        mask = row.get(_FULL_MASK, None)
        return list((full[start:] if mask is None else full[start:][mask[start:].bool()]).tolist())

    def _scoring(self, row: Any) -> Request:
        prompt = self._prompt(row, self.input_mode)
        if self.input_mode == "tokens":
            return self._call.scoring_request(prompt, self._response_tokens(row))
        start, full = self._read(row, "text", "prompt"), self._read(row, "text", "full")
        if not full.startswith(start):
            raise UsageError(
                '("text", "full") must start with ("text", "prompt"), after which the constraint begins'
            )
        return self._call.scoring_request(prompt, full[len(start) :])

    def _fields(self, row: Any, output: Output) -> dict[str, Any]:
        request = output.request
        prompt, response = torch.tensor(request.prompt), torch.tensor(output.token_ids)
        text = (
            self._read(row, "text", "prompt")
            if self.input_mode == "text"
            else self._vocabulary.decode(request.prompt)
        )
        return {
            "prompt": prompt,
            "response": response,
            "logprobs": torch.tensor(output.sampled_logprobs),
            "prompt_mask": torch.ones_like(prompt, dtype=torch.bool),
            "response_mask": torch.ones_like(response, dtype=torch.bool),
            "texts": {"prompt": text, "response": output.text, "full": text + output.text},
        }

    def _padded(self, fields: list[dict[str, Any]]) -> dict[str, Any]:
        """Stacks the rows' fields. Prompts are padded on the left, and responses on the right."""
        end = self._vocabulary.eos_token_ids[0]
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
        self._core.network("get_dist")
        all_logits, masks = [], []
        for row in self._rows(tensordict):
            response = self._response_tokens(row)
            start, width = len(self._read(row, "tokens", "prompt")), len(self._read(row, "tokens", "full"))
            logits = self._sampled_logprobs(self._call.request(self._prompt(row, "tokens")), response)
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

    def _sampled_logprobs(self, request: Request, response: Sequence[int]) -> torch.Tensor:
        """A row for each token of the response: the distribution that it was drawn from, with gradients."""
        logits = self._core.network("get_dist").logits_of(request.prompt, response)
        output, rows = Output(request, self._vocabulary), []
        for count, (token, row) in enumerate(zip(response, logits, strict=True)):
            if not output.allows(token):
                raise UsageError(
                    f"token {count} of a response is not one that this policy's constraint allows"
                )
            rows.append(output.mask_logits(TorchLogits(row), is_decided=True).sampled.values)
            output.take(token)
        # Minus infinity would make the entropy's gradient NaN.
        return torch.stack(rows).clamp(min=-1e4)
