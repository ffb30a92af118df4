"""Chooses TensorRT-LLM's settings, and refuses those under which it would break a promise of ours."""

from __future__ import annotations

from typing import Any

from structgen.decoding.request import Request
from structgen.decoding.samplers import Multinomial
from structgen.errors import UnsupportedError, UsageError

_SKIPS = "pauses requests when its cache is full, and masks nothing at the step at which one goes on"


def with_safe_defaults(library: Any, options: dict[str, Any]) -> dict[str, Any]:
    """The keywords for a new `LLM`."""
    options = {"disable_overlap_scheduler": True, "enable_chunked_prefill": True, **options}
    cache = options.get("kv_cache_config") or {}
    cache = library.llmapi.KvCacheConfig(**cache) if isinstance(cache, dict) else cache
    if getattr(cache, "use_kv_cache_manager_v2", None) == "auto":
        options["kv_cache_config"] = cache.model_copy(update={"use_kv_cache_manager_v2": False})
    return options


def check_settings(llm: Any) -> None:
    """Refuses an `LLM` whose settings would let tokens past the mask."""
    settings = getattr(llm, "args", None)
    if settings is None:
        raise UsageError(f"this takes a tensorrt_llm.LLM, not a {type(llm).__name__}")
    # With the host's TensorRT runtime, there is no such scheduler and no such setting.
    if not getattr(settings, "disable_overlap_scheduler", True):
        raise UsageError(
            "this LLM's overlap scheduler hides the newest token from logits processors, so masks would "
            "be a step late.\nMake it with LLM(..., disable_overlap_scheduler=True)."
        )
    if getattr(settings, "speculative_config", None):
        raise UsageError("TensorRT-LLM runs no logits processor on drafts. Leave speculative_config out.")
    if hasattr(settings, "disable_overlap_scheduler"):
        _check_that_nothing_pauses(settings)


def _check_that_nothing_pauses(settings: Any) -> None:
    policy = getattr(getattr(settings, "scheduler_config", None), "capacity_scheduler_policy", "")
    if "MAX_UTILIZATION" in str(policy):
        raise UsageError(f"the policy MAX_UTILIZATION {_SKIPS}.\nLeave capacity_scheduler_policy out.")
    # Only the workers learn what "auto" stands for, so it is refused too.
    if getattr(getattr(settings, "kv_cache_config", None), "use_kv_cache_manager_v2", False):
        raise UsageError(
            f"this LLM may use the cache manager V2, which {_SKIPS}.\n"
            "Make it with kv_cache_config=KvCacheConfig(use_kv_cache_manager_v2=False)."
        )


def check_request(llm: Any, request: Request) -> None:
    """Refuses a request that the host would fail on, or would answer by other settings than its own."""
    most = getattr(llm.args, "max_num_tokens", None)
    if most and len(request.prompt) > most and not getattr(llm.args, "enable_chunked_prefill", False):
        raise UsageError(
            f"a prompt of {len(request.prompt)} tokens exceeds this LLM's max_num_tokens of {most}.\n"
            "Make it with LLM(..., enable_chunked_prefill=True)."
        )
    if isinstance(sampler := request.sampler, Multinomial):
        _require_version("1.1", "temperature")
        if sampler.min_p:
            _require_version("1.3", "min_p")
        if sampler.seed is not None:
            _require_version("1.3", "seed")


def _require_version(first: str, option: str) -> None:
    """A release candidate counts as older than its release, since an option may have come after it."""
    import tensorrt_llm
    from packaging.version import Version

    if Version(tensorrt_llm.__version__) < Version(first):
        raise UnsupportedError(
            f"TensorRT-LLM {tensorrt_llm.__version__} may ignore {option}.\n"
            f"Leave it out, or upgrade to {first}."
        )
