"""Our processors on a real vLLM, offline and under `vllm serve`."""

import concurrent.futures
import importlib.util
import json
import sys

import jsonschema
import pytest
from pages import run_page
from support import SMALL_MODEL, VLLM_SETTINGS, running_server, tokens_needed

import structgen
from structgen.backends.vllm.backend import _processor_name

pytestmark = [
    pytest.mark.vllm,
    pytest.mark.skipif(
        not importlib.util.find_spec("vllm"), reason="vLLM is not installed; see make test-vllm"
    ),
]

SCHEMAS = [
    {"type": "string", "minLength": 2},
    {"type": "array", "items": {"type": "integer", "minimum": 10}, "minItems": 2},
    {
        "type": "object",
        "properties": {"a": {"type": "string"}, "b": {"type": "boolean"}},
        "required": ["a", "b"],
    },
    {"enum": ["north wind", "south wind", None]},
    {"type": "string", "pattern": "^(la ){2,}$"},
    {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 2},
]
PROMPT = 'Go on: "la la la la la la" [10, 11, 12, 10, 11, 12] {"a": "la la", "b": true} '


@pytest.fixture(scope="module")
def needs(model):
    return [tokens_needed(structgen.compile(schema, model.vocabulary)) for schema in SCHEMAS]


def check_mixed_batch(llm, needs, spare, n=1):
    from vllm import SamplingParams

    params = [
        SamplingParams(
            max_tokens=need + spare,
            temperature=number % 2 or n - 1,
            n=n,
            extra_args=structgen.vllm_args(schema),
        )
        for number, (schema, need) in enumerate(zip(SCHEMAS, needs, strict=True))
    ]
    free = SamplingParams(max_tokens=5, temperature=0)
    prompts = [f"{number} {PROMPT}" for number in range(len(params))]
    first, *results, last = llm.generate([PROMPT, *prompts, PROMPT], [free, *params, free], use_tqdm=False)
    assert first.outputs[0].text == last.outputs[0].text
    for schema, result in zip(SCHEMAS, results, strict=True):
        assert len(result.outputs) == n
        for output in result.outputs:
            assert output.finish_reason == "stop"
            jsonschema.validate(json.loads(output.text), schema)


def test_mixed_batches_samples_and_reused_slots(vllm_model, needs):
    check_mixed_batch(vllm_model._core.connection.loop._llm, needs, spare=2, n=2)


def test_another_processor_can_t_empty_a_row(vllm_model):
    from vllm import SamplingParams

    arguments = structgen.vllm_args(structgen.Choice(["yes"]))
    for settings in ({"min_tokens": 9}, {"allowed_token_ids": [100]}):
        params = SamplingParams(max_tokens=9, extra_args=arguments, **settings)
        output = vllm_model._core.connection.loop._llm.generate("Say no.", params, use_tqdm=False)[0].outputs[
            0
        ]
        assert (output.text, output.finish_reason) == ("yes", "stop")


def test_an_output_that_the_window_has_no_room_for_never_ends_as_if_complete(vllm_model):
    from vllm import SamplingParams

    params = SamplingParams(max_tokens=50, extra_args=structgen.vllm_args(structgen.Regex("[0-9]{9}")))
    result = vllm_model._core.connection.loop._llm.generate(
        {"prompt_token_ids": [100] * 508}, params, use_tqdm=False
    )
    assert result[0].outputs[0].finish_reason == "length"


def metric(llm, name):
    return sum(found.value for found in llm.get_metrics() if found.name == name)


def new_engine(**settings):
    from vllm import LLM

    settings = VLLM_SETTINGS | {"disable_log_stats": False} | settings
    return LLM(SMALL_MODEL, logits_processors=[_processor_name()], **settings)


def test_preemption(needs):
    llm = new_engine(max_model_len=128, block_size=32, num_gpu_blocks_override=7, enable_prefix_caching=False)
    check_mixed_batch(llm, needs, spare=25)
    assert metric(llm, "vllm:num_preemptions") > 0


def test_speculative_drafts(needs):
    if "BatchUpdate" in _processor_name():
        pytest.skip("the older runner takes no processor under speculation")
    drafts = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 1, "prompt_lookup_max": 3}
    llm = new_engine(speculative_config=drafts)
    check_mixed_batch(llm, needs, spare=10)
    accepted = metric(llm, "vllm:spec_decode_num_accepted_tokens")
    assert 0 < accepted < metric(llm, "vllm:spec_decode_num_draft_tokens")


def test_24_mixed_requests_to_a_server_and_bad_ones_among_them(needs, capsys):
    import openai

    flags = [f"--{name}" + ("" if value is True else f"={value}") for name, value in VLLM_SETTINGS.items()]
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", SMALL_MODEL, *flags]
    with running_server([*command, "--logits-processors", _processor_name()]) as (url, _):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)

        def ask(arguments, max_tokens=20, **settings):
            try:
                return client.chat.completions.create(
                    model=SMALL_MODEL,
                    messages=[{"role": "user", "content": "Tell a long story."}],
                    max_tokens=max_tokens,
                    extra_body={"vllm_xargs": arguments, **settings},
                ).choices[0]
            except openai.BadRequestError as error:
                return error.message

        run_page("docs/vllm.md", capsys, url)
        args = structgen.vllm_args
        bad = {
            "must be one of null": (args({"type": "text"}), {}),
            "back-reference": (args({"type": "string", "pattern": r"(a)\1"}), {}),
            "no value satisfies": (args({"enum": []}), {}),
            "travels as JSON": ({"structgen": "{"}, {}),
            f"needs {needs[2]} tokens": (args(SCHEMAS[2]), {"max_tokens": needs[2] - 1}),
            "STRUCTGEN_OTHER_ENGINES": ({"structgen": '{"regex": "a", "engine": "outlines-core"}'}, {}),
            "stop_token_ids": (args(SCHEMAS[0]), {"stop_token_ids": [1]}),
            "stop could break": (args(SCHEMAS[0]), {"stop": ["a"]}),
        }
        with concurrent.futures.ThreadPoolExecutor(30) as pool:
            good = [
                (s, pool.submit(ask, args(s), need + spare))
                for spare in range(4)
                for s, need in zip(SCHEMAS, needs, strict=True)
            ]
            refused = {words: pool.submit(ask, arguments, **more) for words, (arguments, more) in bad.items()}
        for schema, future in good:
            assert future.result().finish_reason == "stop"
            jsonschema.validate(json.loads(future.result().message.content), schema)
        for words, future in refused.items():
            assert words in future.result()
