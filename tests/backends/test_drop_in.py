"""The unchanged `openai` client against real servers of vLLM and SGLang with structgen as their engine."""

import concurrent.futures
import json
import re
import sys

import jsonschema
import openai
import pytest
from checkpoints import write_agent_model
from pages import run_page
from support import SMALL_MODEL, VLLM_SETTINGS, running_server

SCHEMA = {
    "type": "array",
    "items": {"type": "string", "minLength": 1, "not": {"pattern": "e"}},
    "uniqueItems": True,
    "minItems": 2,
}
PARAMETERS = {"type": "object", "properties": {"words": SCHEMA}, "required": ["words"]}
TOOLS = [{"type": "function", "function": {"name": "note", "parameters": PARAMETERS, "strict": True}}]
COMMANDS = {
    "vllm": [
        *["-m", "vllm.entrypoints.cli.main", "serve", "{model}", "--enable-auto-tool-choice"],
        *[f"--{name}" + ("" if value is True else f"={value}") for name, value in VLLM_SETTINGS.items()],
    ],
    "sglang": [
        *["-m", "sglang.launch_server", "--model-path", "{model}", "--grammar-backend", "structgen"],
        *["--device=cpu", "--attention-backend=torch_native", "--dtype=float32", "--context-length=512"],
        *["--disable-overlap-schedule", "--max-total-tokens=4096"],
    ],
}


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in COMMANDS]
)
def server(request, tmp_path_factory):
    """The host's name, and its URL."""
    pytest.importorskip(request.param, reason=f"it is not installed; see make test-{request.param}")
    model = write_agent_model(tmp_path_factory.mktemp("agent"))
    command = [sys.executable, *(model if word == "{model}" else word for word in COMMANDS[request.param])]
    command += [f"--served-model-name={SMALL_MODEL}", "--reasoning-parser=qwen3", "--tool-call-parser=hermes"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRUCTGEN_VLLM", "1")
        with running_server(command, 600) as (url, _):
            yield request.param, url


@pytest.fixture
def ask(server):
    client = openai.OpenAI(base_url=f"{server[1]}/v1", api_key="none", max_retries=0)

    def ask(max_tokens, thinks=False, extra=None, **settings):
        return client.chat.completions.create(
            model=SMALL_MODEL,
            messages=[{"role": "user", "content": 'Go on: ["la la la la", "la la la la", "la la la la"'}],
            max_tokens=max_tokens,
            extra_body={"chat_template_kwargs": {"enable_thinking": thinks}, **(extra or {})},
            **settings,
        )

    return ask


def as_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def test_every_reply_is_valid_within_a_tight_budget_and_bad_requests_fail_alone(ask):
    def valid(max_tokens):
        reply = ask(max_tokens, response_format=as_format(SCHEMA), temperature=max_tokens % 2)
        assert reply.choices[0].finish_reason == "stop" and reply.usage.completion_tokens <= max_tokens
        jsonschema.validate(json.loads(reply.choices[0].message.content), SCHEMA)

    def refused(max_tokens, schema, message, **settings):
        with pytest.raises(openai.BadRequestError, match=f"structgen: .*{message}"):
            ask(max_tokens, response_format=as_format(schema), **settings)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(valid, max_tokens) for max_tokens in range(7, 13)]
        futures += [
            pool.submit(refused, 20, {"type": "string", "pattern": r"(a+)\1"}, "pattern"),
            pool.submit(refused, 2, SCHEMA, "max_tokens"),
            pool.submit(refused, 20, SCHEMA, "stop string", stop=","),
            pool.submit(ask, 5),
        ]
    assert [future.exception() for future in futures] == [None] * len(futures)


@pytest.mark.parametrize("thinks", [False, True])
@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "note"}}])
def test_a_tool_call_is_valid_within_a_tight_budget(ask, choice, thinks):
    message = ask(40, thinks, tools=TOOLS, tool_choice=choice, temperature=0).choices[0].message
    assert message.tool_calls
    for call in message.tool_calls:
        jsonschema.validate(json.loads(call.function.arguments), PARAMETERS)


def test_a_thought_ends_in_time_for_the_answer(ask):
    # The token 4 is "</think>", so the model never ends its thought of its own accord.
    reply = ask(24, True, response_format=as_format(SCHEMA), temperature=0, logit_bias={"4": -50})
    message = reply.choices[0].message
    jsonschema.validate(json.loads(message.content), SCHEMA)
    assert message.model_extra.get("reasoning") or message.model_extra.get("reasoning_content"), message


def test_the_host_s_other_kinds_of_constraint(server, ask):
    tag = {"type": "structural_tag", "format": {"type": "regex", "pattern": "[0-9]{2,}x"}}
    fields = [{"regex": r"\d{2,}x"}, {"ebnf": 'root ::= [0-9] [0-9]+ "x"'}]
    if server[0] == "vllm":
        fields = [fields[0], {"grammar": fields[1]["ebnf"]}, {"choice": ["12x", "34x"]}]
        fields = [{"structured_outputs": one} for one in fields]
    for extra in [*fields, {"response_format": tag}]:
        assert re.fullmatch("[0-9]{2,}x", ask(6, extra=extra).choices[0].message.content), extra
    anything = ask(6, response_format={"type": "json_object"}).choices[0].message.content
    assert isinstance(json.loads(anything), dict)


def test_the_manual_s_page(server, capsys):
    run_page("docs/drop-in.md", capsys, server[1])
