"""The rules of TensorRT-LLM's own loop, as the stand-in has them."""

import json
from types import SimpleNamespace

import pytest
from support import SMALL_MODEL
from tensorrt_driver import KvCacheConfig, SamplingParams

import structgen
from structgen import Choice, Regex
from structgen.backends.tensorrt_llm import settings

SAFE = {"disable_overlap_scheduler": True, "kv_cache_config": KvCacheConfig(use_kv_cache_manager_v2=False)}
PAUSING = [
    {"kv_cache_config": KvCacheConfig()},
    {"kv_cache_config": KvCacheConfig(use_kv_cache_manager_v2=True)},
    {"scheduler_config": SimpleNamespace(capacity_scheduler_policy="MAX_UTILIZATION")},
]


@pytest.fixture
def make_llm(tensorrt_driver, quick_folder):
    return lambda **changed: tensorrt_driver.LLM(quick_folder, **SAFE | changed)


def test_a_call_after_an_aborted_one_is_answered(tensorrt_driver):
    model = structgen.load(SMALL_MODEL, backend="tensorrt-llm")
    for _ in range(2):
        # The host knows nothing of a stop string, so its request is aborted.
        assert "," not in model.generate("Count to ten.", stop=",", max_tokens=40)
    assert model.generate("Say it.", Choice(["a"])) == "a"
    assert not model._core.connection.loop._llm.aborted


@pytest.mark.parametrize("pausing", PAUSING)
def test_a_setting_that_pauses_requests_is_refused(make_llm, monkeypatch, pausing):
    with pytest.raises(structgen.UsageError, match="pauses requests"):
        structgen.from_tensorrt_llm(make_llm(**pausing))
    monkeypatch.setattr(settings, "_check_that_nothing_pauses", lambda _: None)
    with pytest.raises(structgen.ModelError, match="which the constraint forbids"):
        structgen.from_tensorrt_llm(make_llm(**pausing)).generate("Go.", Regex("[0-9]{4}"))


@pytest.mark.parametrize("options", [{}, {"kv_cache_config": {}}, {"kv_cache_config": KvCacheConfig()}])
def test_load_chooses_settings_for_long_prompts_and_without_pauses(tensorrt_driver, quick_folder, options):
    model = structgen.load(quick_folder, backend="tensorrt-llm", max_num_tokens=8, **options)
    assert model.generate("Go on.", Regex("[0-9]{4}")).isdigit()


def test_a_prompt_that_the_host_can_t_read_at_once_is_refused(make_llm):
    with pytest.raises(structgen.UsageError, match="enable_chunked_prefill=True"):
        structgen.from_tensorrt_llm(make_llm(max_num_tokens=8)).generate("Go on.", int)


def test_a_hook_keeps_within_what_the_window_leaves(make_llm):
    llm = make_llm(max_seq_len=12)
    guide = structgen.compile(str, structgen.Vocabulary.from_tokenizer(llm.tokenizer.tokenizer))
    hook = structgen.TensorRTLogitsProcessor(guide, llm, max_tokens=50)
    [output] = llm.generate("A story:", SamplingParams(max_tokens=50, logits_processor=hook)).outputs
    assert output.finish_reason == "stop" and isinstance(json.loads(output.text), str)


def test_a_worker_s_smaller_window_is_learnt(make_llm):
    llm = make_llm()
    model, llm.worker_max_seq_len = structgen.from_tensorrt_llm(llm), 60
    with pytest.raises(structgen.ContextLengthExceededError, match="holds 60"):
        model.respond("Go.", Regex("[0-9]{100,}"), max_tokens=200, show_schema=False)
    [response] = model.respond("Go.", str, show_schema=False)
    assert response.prompt_length + response.generated_length <= 60


def test_every_end_token_stops_a_request(make_llm, monkeypatch):
    llm = make_llm()
    llm._generation_config.eos_token_id, logits, steps = [2, 0], llm.network.logits, []

    def liking_the_other_end(sequences):
        steps.append(rows := logits(sequences))
        rows[:, 0] = 1e3
        return rows

    monkeypatch.setattr(llm.network, "logits", liking_the_other_end)
    monkeypatch.setattr("tensorrt_driver._Result.abort", lambda _: pytest.fail("the host did not stop"))
    [response] = structgen.from_tensorrt_llm(llm).respond("Go.", Regex("7"))
    assert (response.token_ids[-1], response.finish_reason, len(steps)) == (0, "stop", 2)


@pytest.mark.parametrize(
    ("version", "options"), [("1.0.0", {}), ("1.2.1", {"min_p": 0.1}), ("1.3.0rc4", {"seed": 1})]
)
def test_a_sampling_option_that_a_version_ignores_is_refused(
    make_llm, tensorrt_driver, monkeypatch, version, options
):
    model = structgen.from_tensorrt_llm(make_llm())
    assert model.generate("Go.", Choice(["a"]), temperature=1.0, **options) == "a"
    monkeypatch.setattr(tensorrt_driver, "__version__", version)
    assert model.generate("Go.", Choice(["a"])) == "a"
    with pytest.raises(structgen.UnsupportedError, match=f"may ignore {next(iter(options), 'temperature')}"):
        model.generate("Go.", Choice(["a"]), temperature=1.0, **options)
