"""structgen as a grammar backend of SGLang. Only SGLang's scheduler imports this module.

SGLang tells a backend nothing of a request but its constraint. So `make_backend` wraps the one internal
method that has the request in hand when it asks for a grammar.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving
from sglang.srt.sampling.sampling_params import get_request_reasoning_in_grammar

from structgen.compilers.hosted import Asked, JsonStyle, Kind, Thought
from structgen.errors import ModelError, StructgenError
from structgen.guides.guide import Guide
from structgen.guides.logits import apply_mask
from structgen.hooks.engine import Engine, HostedMatcher, refuse_conflicts
from structgen.prompts.tokenizer import read_vocabulary

_KINDS: dict[str, Kind] = {"json": "json", "regex": "regex", "structural_tag": "structural_tag"}
# Each of these can end an output that is not complete, or keep it from ending.
_CONFLICTS = ("ignore_eos", "min_new_tokens", "stop_regex_strs")


class Grammar(BaseGrammarObject):  # type: ignore[misc]
    """One request's matcher."""

    def __init__(self, guide: Guide, budget: int | None) -> None:
        super().__init__()
        self._guide, self._budget, self._matcher = guide, budget, HostedMatcher(guide.matcher(budget))
        self.grammar_stats = GrammarStats()

    def accept_token(self, token: int) -> None:
        if not self.try_accept_tokens([token]):
            # SGLang aborts the request for this kind of error, and for no other.
            raise ValueError(f"structgen: the constraint does not allow the token {token}")

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        is_taken = self._matcher.take_all(tokens)
        if is_taken and tokens:
            self.current_token = tokens[-1]
        return is_taken

    def rollback(self, k: int) -> None:
        self._matcher.rollback(k)

    def is_terminated(self) -> bool:
        return self._matcher.is_finished

    def allocate_vocab_mask(self, vocab_size: int, batch_size: int, device: Any) -> torch.Tensor:
        return torch.full((batch_size, (vocab_size + 31) // 32), -1, dtype=torch.int32)

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        self._matcher.fill(vocab_mask, idx)

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: Any) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        apply_mask(logits, vocab_mask)

    def copy(self) -> Grammar:
        return Grammar(self._guide, self._budget)


class Backend(BaseGrammarBackend):  # type: ignore[misc]
    """It keeps guides itself, since each request's grammar has a budget of its own."""

    def __init__(self, engine: Engine, style: JsonStyle, thought: Thought | None, keeps_budget: bool) -> None:
        super().__init__()
        self._engine, self._style, self._thought, self._keeps_budget = engine, style, thought, keeps_budget
        # This is the request for which the scheduler is asking for a grammar just now.
        self.request: Any = None

    def get_cached_or_future_value(
        self, key: tuple[str, str], require_reasoning: bool
    ) -> tuple[Future[Any], bool]:
        return self.executor.submit(self._grammar, *key, self.request, require_reasoning), False

    def set_cache(self, key: tuple[str, str], value: Any) -> None:
        pass

    def dispatch_json(self, key_string: str) -> Any:
        return self._grammar("json", key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return self._grammar("regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return self._grammar("ebnf", key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._grammar("structural_tag", key_string)

    def _grammar(self, key_type: str, text: str, request: Any = None, thinks: bool = False) -> Any:
        # SGLang's own backend reads this text as any JSON.
        text = "true" if (key_type, text) == ("json", "$$ANY$$") else text
        asked, budget = Asked(_KINDS.get(key_type, "grammar"), text, self._style), None
        try:
            if request is not None:
                self._check(request.sampling_params)
                budget = request.sampling_params.max_new_tokens if self._keeps_budget else None
                if thinks and key_type != "full_assistant_ebnf":
                    asked = asked._replace(thought=self._thought_of(request))
            return Grammar(self._engine.guide(asked), budget)
        except StructgenError as error:
            return InvalidGrammarObject(f"structgen: {error}")

    def _check(self, params: Any) -> None:
        refuse_conflicts(params, _CONFLICTS)
        self._engine.check_stops(params.stop_strs or (), params.stop_token_ids or ())

    def _thought_of(self, request: Any) -> Thought | None:
        own = request.sampling_params.custom_params
        if not self._thought or get_request_reasoning_in_grammar(own):
            return None
        cap = own.get("thinking_budget") if isinstance(own, dict) else None
        thought = self._thought._replace(max_tokens=cap if isinstance(cap, int) and cap >= 0 else None)
        return self._engine.thought_after(request.origin_input_ids, thought)


def _parser_s_thought(name: str | None, tokenizer: Any, engine: Engine) -> Thought | None:
    if not name:
        return None
    detector = ReasoningParser(model_type=name, stream_reasoning=False, tokenizer=tokenizer).detector
    if detector.get_answer_frame() is not None:
        raise ModelError(
            f"the reasoning parser {name} puts a frame around each answer, which structgen can't write.\n"
            "Leave out --grammar-backend structgen."
        )
    end = engine.vocabulary.decode(detector.get_think_end_token_ids(tokenizer), show_special=True)
    call = getattr(detector, "tool_start_token", None)
    return Thought(getattr(detector, "think_start_token", None) or None, end, (call,) if call else ())


def _showing_the_request(process: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def process_req_with_grammar(self: Any, req: Any) -> Any:
        self.grammar_backend.request = req
        try:
            return process(self, req)
        finally:
            self.grammar_backend.request = None

    return process_req_with_grammar


def make_backend(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Backend:
    process, serving = getattr(GrammarManager, "process_req_with_grammar", None), get_serving()
    if process is None or list(inspect.signature(process).parameters) != ["self", "req"]:
        raise ModelError(
            "structgen does not fit this SGLang, whose GrammarManager differs from that of SGLang 1.0.\n"
            "Upgrade structgen, or leave out --grammar-backend structgen."
        )
    if serving.enable_strict_thinking:
        raise ModelError("structgen masks only constrained requests. Leave out --enable-strict-thinking.")
    GrammarManager.process_req_with_grammar = _showing_the_request(process)
    engine = Engine(read_vocabulary(tokenizer, eos_token_ids, vocab_size))
    style = JsonStyle(
        not serving.constrained_json_disable_any_whitespace, serving.constrained_json_whitespace_pattern
    )
    thought = _parser_s_thought(serving.reasoning_parser, tokenizer, engine)
    # A server that only reads prompts for another writes one token, whatever the request's limit.
    return Backend(engine, style, thought, keeps_budget=server_args.disaggregation_mode != "prefill")
