"""Makes structgen the engine for vLLM's own structured outputs and tool calls.

vLLM has no registry of engines, so `install` replaces two of its private methods. One checks a request in the
front end. The other gives the request its grammar in the scheduler's process.
"""

from __future__ import annotations

import dataclasses
import importlib
import inspect
import json
import logging
from concurrent.futures import Future
from typing import Any

from structgen.backends.vllm import requests
from structgen.compilers.hosted import Asked, JsonStyle, Kind, Thought
from structgen.errors import ModelError, UsageError
from structgen.hooks.engine import Engine, HostedMatcher, refuse_conflicts

NAME = "structgen"
# These are the private parts of vLLM that the engine relies on, each with its arguments or its fields.
_CONTRACT = {
    "sampling_params:SamplingParams._validate_structured_outputs": (
        "self model_config structured_outputs_config tokenizer"
    ),
    "v1.structured_output:StructuredOutputManager.grammar_init": "self request",
    "v1.structured_output:StructuredOutputManager._get_reasoner": "self request",
    "v1.structured_output.backend_types:StructuredOutputGrammar.accept_tokens": "self request_id tokens",
    "v1.structured_output.backend_types:StructuredOutputGrammar.validate_tokens": "self tokens",
    "v1.structured_output.backend_types:StructuredOutputGrammar.rollback": "self num_tokens",
    "v1.structured_output.backend_types:StructuredOutputGrammar.fill_bitmask": "self bitmask batch_index",
    "v1.structured_output.request:StructuredOutputRequest": "params _grammar reasoning_ended",
    "sampling_params:StructuredOutputsParams": (
        "json regex choice grammar json_object structural_tag _backend"
    ),
    "exceptions:VLLMValidationError.__init__": "self message parameter value",
}
# Each of these can end an output that is not complete, or keep it from ending.
_CONFLICTS = ("ignore_eos", "min_tokens", "repetition_detection", "trace_decode_token_ids")


class Grammar(HostedMatcher):
    """It implements vLLM's `StructuredOutputGrammar`."""

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        return self.take_all(tokens)

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self.count_allowed(tokens)]

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        self.fill(bitmask, batch_index)

    def is_terminated(self) -> bool:
        return self.is_finished

    def reset(self) -> None:
        self.rollback()


def _misfits() -> list[str]:
    """The parts of the contract that the installed vLLM does not have."""
    found = []
    for place, names in _CONTRACT.items():
        module, _, path = place.partition(":")
        try:
            part = importlib.import_module(f"vllm.{module}")
            for name in path.split("."):
                part = getattr(part, name)
        except (ImportError, AttributeError):
            found.append(path)
            continue
        if dataclasses.is_dataclass(part):
            fits = {*names.split()} <= {field.name for field in dataclasses.fields(part)}
        else:
            fits = names.split() == list(inspect.signature(part).parameters)  # type: ignore[arg-type]
        found += [] if fits else [path]
    return found


def install() -> None:
    """Raises `ModelError` for a vLLM that it does not fit, which stops that vLLM's start-up."""
    import vllm

    misfits = _misfits()
    if not misfits:
        from vllm.v1.structured_output import StructuredOutputManager
        from vllm.v1.structured_output.backend_types import StructuredOutputGrammar

        misfits = [name for name in StructuredOutputGrammar.__abstractmethods__ if not hasattr(Grammar, name)]
    if misfits:
        raise ModelError(
            f"STRUCTGEN_VLLM is set, but structgen does not fit vLLM {vllm.__version__}, in which "
            f"{', '.join(misfits)} differs from vLLM 0.35.\n"
            "Upgrade structgen, or unset STRUCTGEN_VLLM and use structgen's logits processor."
        )
    StructuredOutputGrammar.register(Grammar)
    vllm.SamplingParams._validate_structured_outputs = _validate
    StructuredOutputManager.grammar_init = _give_grammar
    logging.getLogger("vllm.structgen").info("structgen is the engine for structured outputs.")


def _asked(given: Any, config: Any) -> Asked:
    """`given` is a request's `StructuredOutputsParams`, and `config` has the server's own settings."""
    style = JsonStyle(
        not (given.disable_any_whitespace or config.disable_any_whitespace),
        given.whitespace_pattern,
        given.disable_additional_properties or config.disable_additional_properties,
    )
    if given.json_object:
        return Asked("json", '{"type": "object"}', style)
    kinds: tuple[Kind, ...] = ("json", "regex", "choice", "grammar", "structural_tag")
    for kind in kinds:
        if (value := getattr(given, kind)) is not None:
            return Asked(kind, value if isinstance(value, str) else json.dumps(value), style)
    raise UsageError("structured_outputs names no constraint")


def _budget(params: Any, room: int) -> int | None:
    """A server that only reads prompts for another gets `max_tokens=1`, and its output is dropped."""
    if ((params.extra_args or {}).get("kv_transfer_params") or {}).get("do_remote_decode"):
        return None
    return int(min(params.max_tokens or room, room))


def _validate(params: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> None:
    """Compiles the constraint, so that a refusal is a 400 before the request reaches the scheduler."""
    from vllm.exceptions import VLLMValidationError

    if structured_outputs_config is None or params.structured_outputs is None:
        return
    try:
        if tokenizer is None or getattr(model_config, "is_diffusion", False):
            raise UsageError(
                "structured outputs need a tokenizer, and a model that writes from left to right"
            )
        refuse_conflicts(params, _CONFLICTS)
        engine = requests.guides_for(model_config).engine
        engine.check_stops(params.stop or (), params.stop_token_ids or ())
        guide = engine.guide(_asked(params.structured_outputs, structured_outputs_config))
        guide.matcher(_budget(params, model_config.max_model_len))
    except Exception as error:
        # vLLM would answer any other kind of error with a 500.
        raise VLLMValidationError(f"structgen: {error}") from error
    params.structured_outputs._backend = NAME


def _give_grammar(manager: Any, request: Any) -> None:
    if request.structured_output_request is None:
        return
    grammar: Future[Grammar] = manager.executor.submit(_grammar_for, manager, request)
    if manager.vllm_config.parallel_config.distributed_executor_backend == "external_launcher":
        # Each rank has a scheduler of its own there, and all must find the grammar ready at the same step.
        grammar.exception()
    request.structured_output_request.grammar = grammar


def _grammar_for(manager: Any, request: Any) -> Grammar:
    config, structured = manager.vllm_config, request.structured_output_request
    engine = requests.guides_for(config.model_config).engine
    asked = _asked(structured.params, config.structured_outputs_config)
    guide = engine.guide(asked._replace(thought=_thought(manager, request, engine)))
    # vLLM would mask nothing until the thought has ended, and then the budget might be gone.
    structured.reasoning_ended = True
    room = config.model_config.max_model_len - request.num_prompt_tokens
    return Grammar(guide.matcher(_budget(request.sampling_params, room)))


def _thought(manager: Any, request: Any, engine: Engine) -> Thought | None:
    """The thought that the server's reasoning parser expects before the answer, if it names its markers."""
    has_ended, prompt = request.structured_output_request.reasoning_ended, request.prompt_token_ids or []
    if has_ended or manager.vllm_config.structured_outputs_config.enable_in_reasoning:
        return None
    parser = manager._get_reasoner(request)
    if not getattr(parser, "reasoning_end_str", None) or (
        has_ended is None and parser.is_reasoning_end(prompt)
    ):
        return None
    implicit = sorted(getattr(parser, "implicit_reasoning_end_token_ids", ()))
    thought = Thought(
        parser.reasoning_start_str,
        parser.reasoning_end_str,
        tuple(engine.vocabulary.decode([token], show_special=True) for token in implicit),
        request.sampling_params.thinking_token_budget,
    )
    return engine.thought_after(prompt, thought)
