"""These tests run the real `openai` client against a real server."""

import concurrent.futures
import contextlib
import json
import re
import signal
import socket
import sys
import time
import urllib.error
import urllib.request
from typing import Literal

import jsonschema
import openai
import pydantic
import pytest
from pages import run_page
from support import SMALL_MODEL, running_server

KEY = "sesame"
ADA = [{"role": "user", "content": "Ada Lovelace was born in 1815. Who is described?"}]
STORY = [{"role": "user", "content": "Tell a very long story."}]
SERVE = [sys.executable, "-m", "structgen", "serve"]
# Each terminal is within the limit on work, so only the limit on time stops this grammar.
SLOW_GRAMMAR = "start: " + " ".join(f"/c[ab]*(?<=a[ab]{{8}}){number}/" for number in range(5000))
ENDLESS = {"structured_outputs": {"regex": "[a-z ]{5000}"}}


class Person(pydantic.BaseModel):
    name: str
    year: int


class Weather(pydantic.BaseModel):
    """The weather in a city."""

    city: Literal["Oslo", "Lima"]


@pytest.fixture(scope="module")
def url():
    flags = ["--api-key", KEY, "--batch-size", "4", "--max-queue", "2", "--dialect", "openapi-3.0"]
    flags += ["--served-model-name", "smol", "--backend", "transformers"]
    with running_server([*SERVE, "--model", SMALL_MODEL, *flags]) as (url, _):
        yield url


@pytest.fixture
def client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0)


def chat(client, messages=ADA, method="create", **settings):
    return getattr(client.chat.completions, method)(
        model=SMALL_MODEL, messages=messages, **{"temperature": 0, **settings}
    )


def post(url, body, path="/v1/chat/completions", key=KEY):
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        with urllib.request.urlopen(
            urllib.request.Request(url + path, data, {"authorization": f"Bearer {key}"})
        ) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as error:
        return error.status, json.load(error)["error"]


def metric(url, name):
    with urllib.request.urlopen(f"{url}/metrics") as reply:
        return float(re.search(rf"^structgen_{name} (\S+)", reply.read().decode(), re.M)[1])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_parse_gives_a_pydantic_instance(client):
    reply = chat(client, method="parse", response_format=Person, max_completion_tokens=40)
    assert reply.choices[0].message.parsed == Person(name="Ada Lovelace", year=1815)
    assert reply.choices[0].closed_by_budget is False
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens
    assert [model.id for model in client.models.list()] == ["smol", client.models.retrieve(SMALL_MODEL).id]


def test_a_reply_that_the_budget_closed_still_parses_and_is_counted(client, url):
    before = metric(url, "forced_endings_total")
    choice = chat(client, method="parse", response_format=Person, max_tokens=10).choices[0]
    assert isinstance(choice.message.parsed, Person) and choice.closed_by_budget is True
    assert metric(url, "forced_endings_total") == before + 1
    assert metric(url, "compile_seconds_count") > 0 and metric(url, "mask_seconds_sum") > 0
    assert chat(client, STORY, max_tokens=2).choices[0].finish_reason == "length"


def test_streams_equal_whole_replies(client):
    settings = {
        "n": 2,
        "seed": -3,
        "temperature": 1.5,
        "max_tokens": 14,
        "response_format": Person,
        "logprobs": True,
    }
    whole = chat(client, method="parse", **settings)
    with chat(client, method="stream", stream_options={"include_usage": True}, **settings) as stream:
        deltas = [event for event in stream if event.type == "content.delta"]
        streamed = stream.get_final_completion()
    assert len(deltas) > 4 and streamed.usage == whole.usage
    for ours, theirs in zip(streamed.choices, whole.choices, strict=True):
        assert ours.message.parsed == theirs.message.parsed
        assert (
            bytes(b for entry in ours.logprobs.content for b in entry.bytes).decode() == ours.message.content
        )
    assert whole.choices[0].message.content != whole.choices[1].message.content


def test_a_tool_call_round_trip(client):
    messages, tools = (
        [{"role": "user", "content": "Is it raining in Lima?"}],
        [openai.pydantic_function_tool(Weather)],
    )
    settings = {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}
    choice = chat(client, messages, "parse", **settings).choices[0]
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert isinstance(call.function.parsed_arguments, Weather)
    with chat(client, messages, "stream", **settings) as stream:
        assert stream.get_final_completion().choices[0].message.tool_calls[0].function == call.function
    messages += [
        choice.message,
        {"role": "tool", "tool_call_id": call.id, "content": "It is 23 degrees and dry."},
    ]
    messages += [{"role": "user", "content": "How many degrees is it?"}]
    answer = chat(
        client,
        messages,
        tools=tools,
        tool_choice="none",
        extra_body={"structured_outputs": {"regex": "[0-9]{2}"}},
    )
    assert answer.choices[0].message.content == "23"


@pytest.mark.parametrize("choice", ["auto", {"type": "function", "function": {"name": "Weather"}}])
def test_tools_beside_a_response_format(client, choice):
    tools = [openai.pydantic_function_tool(Weather)]
    message = (
        chat(client, method="parse", tools=tools, tool_choice=choice, response_format=Person, max_tokens=30)
        .choices[0]
        .message
    )
    assert bool(message.tool_calls) != isinstance(message.parsed, Person)
    assert message.tool_calls or choice == "auto"


@pytest.mark.parametrize(
    ("extra", "pattern"),
    [
        ({"structured_outputs": {"choice": ["Oslo", "Paris"]}}, "Oslo|Paris"),
        ({"structured_outputs": {"grammar": 'root ::= "1" [0-9]+'}}, "1[0-9]+"),
        ({"structured_outputs": {"json": '{"type": "boolean"}'}}, "true|false"),
        ({"response_format": {"type": "json_object"}}, r"(?s)\{.*\}"),
    ],
)
def test_completions(client, extra, pattern):
    settings = {"model": SMALL_MODEL, "max_tokens": 5, "temperature": 0, "extra_body": extra}
    reply = client.completions.create(prompt=["A city:", "A year:"], logprobs=2, **settings)
    assert [choice.index for choice in reply.choices] == [0, 1]
    for choice in reply.choices:
        assert re.fullmatch(pattern, choice.text) and "".join(choice.logprobs.tokens) == choice.text
        assert all(2 <= len(top) <= 3 for top in choice.logprobs.top_logprobs)
    chunks = client.completions.create(prompt="A city:", stream=True, **settings)
    assert "".join(chunk.choices[0].text for chunk in chunks) == reply.choices[0].text


def schema_format(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}}


@pytest.mark.parametrize(
    ("extra", "param", "words"),
    [
        ({"logit_bias": {"1": 5}}, "logit_bias", "can't honour"),
        ({"n": 17}, "n", "16"),
        ({"temperature": "hot"}, "temperature", "number"),
        ({"max_tokens": 5, "max_completion_tokens": 6}, "max_tokens", "differ"),
        ({"max_tokens": 10**6}, None, "maximum context length is 8192 tokens"),
        ({"max_tokens": 2, **schema_format(Person.model_json_schema())}, "max_tokens", "needs"),
        ({"stop": "a", **schema_format({})}, "stop", "cut"),
        (schema_format({"enum": []}), "response_format", "no value"),
        (schema_format({"$ref": "file:///schema.json"}), "response_format", "Nothing is fetched"),
        (schema_format(None), "response_format", "missing"),
        ({"structured_outputs": {"regex": "(a|b)*a(a|b){40}(?<=b.{40})"}}, "structured_outputs", "limit"),
        (
            {"structured_outputs": {"grammar": "start: A\n%import .local.A"}},
            "structured_outputs",
            "only common",
        ),
        ({"structured_outputs": {"structural_tag": "x"}}, "structured_outputs", "structural tag is not JSON"),
        ({"structured_outputs": {"grammar": "root ::= <\ud800>"}}, "structured_outputs", "surrogate"),
        ({"structured_outputs": {"grammar": SLOW_GRAMMAR}}, "structured_outputs", "4 seconds"),
        ({"tools": [{"type": "web_search"}]}, "tools", "function"),
        ({"tool_choice": "required"}, "tools", "at least one"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "messages[0].content",
            "only text",
        ),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, None, "surrogate"),
    ],
)
def test_a_400_names_the_parameter(url, extra, param, words):
    status, error = post(url, {"messages": ADA, **extra})
    assert (status, error["param"], error["type"]) == (400, param, "invalid_request_error")
    assert words in error["message"]


def test_other_refusals(url):
    assert post(url, b"{")[0] == post(url, b"[" * 100_000)[0] == 400
    assert post(url, {"messages": ADA}, key="wrong")[0] == 401
    assert post(url, {"messages": ADA, "model": "other"})[0] == post(url, {}, "/v1/embeddings")[0] == 404
    with open_request(url, b"", length=10**9) as connection:
        assert b" 413 " in connection.recv(100)
    assert post(url, iter([b" " * 2**16] * 17))[0] == 413


def test_a_schema_too_long_to_show_is_enforced_all_the_same(url):
    schema = {"enum": [f"item {number}" for number in range(5000)]}
    status, reply = post(url, {"messages": ADA, "user": "me", "logit_bias": None, **schema_format(schema)})
    assert status == 200
    jsonschema.validate(json.loads(reply["choices"][0]["message"]["content"]), schema)


def test_the_dialect_applies_to_formats_and_tools(client):
    only_null = {"type": "integer", "minimum": 1, "maximum": 0, "nullable": True}
    schema = {
        "type": "object",
        "properties": {"a": only_null},
        "required": ["a"],
        "additionalProperties": False,
    }
    answer = chat(client, extra_body={"structured_outputs": {"json": schema}}).choices[0].message.content
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}]
    reply = chat(client, tools=tools, tool_choice="required", parallel_tool_calls=False).choices[0].message
    assert json.loads(answer) == json.loads(reply.tool_calls[0].function.arguments) == {"a": None}


@contextlib.contextmanager
def open_request(url, data, length=None):
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as connection:
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
        connection.sendall(f"{head}Content-Length: {length or len(data)}\r\n\r\n".encode() + data)
        yield connection


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_is_a_429_until_its_client_leaves(url, stream):
    with open_request(url, json.dumps({"messages": STORY, "n": 6, "stream": stream, **ENDLESS}).encode()):
        wait_until(lambda: (metric(url, "sequences"), metric(url, "queue_length")) == (6, 2))
        assert post(url, {"messages": ADA})[0] == 429
    wait_until(lambda: metric(url, "sequences") == metric(url, "queue_length") == 0)
    assert post(url, {"messages": ADA, "max_tokens": 1, "n": 4})[0] == 200


def test_a_slow_compile_is_overtaken(url):
    slow = {
        "properties": {
            f"k{n}": {"type": "number", "minimum": n + 0.5, "maximum": n * 977.25 + 1} for n in range(9000)
        }
    }
    with concurrent.futures.ThreadPoolExecutor() as pool:
        first = pool.submit(post, url, {"messages": ADA, "max_tokens": 2, **schema_format(slow)})
        wait_until(lambda: metric(url, "sequences") == 1)
        compiles = metric(url, "compile_seconds_count")
        assert (
            post(
                url, {"prompt": "a", "max_tokens": 2, "structured_outputs": {"regex": "x"}}, "/v1/completions"
            )[0]
            == 200
        )
        assert metric(url, "compile_seconds_count") == compiles + 1
        assert first.result()[0] in (200, 400)


def test_the_manual_s_page(capsys):
    with running_server([*SERVE, "--model", SMALL_MODEL]) as (url, _):
        run_page("docs/server.md", capsys, url)


def test_on_sigterm_it_finishes_what_is_running(quick_folder):
    with running_server([*SERVE, "--model", quick_folder]) as (url, process):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
        constraint = {"structured_outputs": {"regex": "[0-9]{400}"}}
        chunks = client.completions.create(model=quick_folder, prompt="a", stream=True, extra_body=constraint)
        text = next(chunks).choices[0].text
        process.send_signal(signal.SIGTERM)
        assert len(text + "".join(chunk.choices[0].text for chunk in chunks)) == 400
        assert process.wait(60) == 0


def test_a_reply_names_the_values_that_the_budget_cut(client):
    roomy, tight = (
        chat(client, method="parse", response_format=Person, max_tokens=most) for most in (60, 11)
    )
    assert "/name" not in roomy.choices[0].forced and "/year" in tight.choices[0].forced
    schema = {"type": "json_schema", "json_schema": {"name": "p", "schema": Person.model_json_schema()}}
    *_, last = chat(client, response_format=schema, max_tokens=11, stream=True)
    assert "/year" in last.choices[0].forced


def test_a_client_may_turn_repair_off(client):
    class Sky(pydantic.BaseModel):
        phone_number: str | None

    messages = [{"role": "user", "content": "Extract the facts as JSON: It rained all afternoon."}]
    repaired, plain = (
        chat(client, messages, "parse", response_format=Sky, max_tokens=30, extra_body=body).choices[0]
        for body in ({}, {"repair": False})
    )
    assert repaired.message.parsed.phone_number is None and repaired.forced == ["/phone_number"]
    assert plain.message.parsed.phone_number is not None


def test_each_penalty_changes_free_text(client):
    settings = [{}, {"repetition_penalty": 5}, {"presence_penalty": 2}, {"frequency_penalty": -2}]
    texts = [
        chat(client, STORY, max_tokens=30, extra_body=own).choices[0].message.content for own in settings
    ]
    assert texts[0] not in texts[1:]


def test_the_clients_of_the_manual(url, capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    run_page("docs/clients.md", capsys, url)


def test_a_client_may_set_the_template_s_variables_but_not_the_template(client):
    assert chat(client, max_tokens=2, extra_body={"chat_template_kwargs": {"enable_thinking": False}}).choices
    with pytest.raises(openai.BadRequestError, match="can't set chat_template"):
        chat(client, extra_body={"chat_template_kwargs": {"chat_template": "{{ 1 }}"}})


def test_quotes_come_from_the_user_s_message(client, url):
    schema = {
        "type": "object",
        "properties": {"name": {"type": "string", "x-quote": True}},
        "required": ["name"],
    }
    wanted = {"type": "json_schema", "json_schema": {"name": "person", "schema": schema}}
    reply = chat(client, response_format=wanted, max_tokens=20)
    assert json.loads(reply.choices[0].message.content)["name"] in ADA[0]["content"]
    status, error = post(url, {"prompt": ["a", "b"], "response_format": wanted}, "/v1/completions")
    assert (status, error["message"][:26]) == (400, '"x-quote" needs one prompt')
