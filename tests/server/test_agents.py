"""What agents use, with the real `openai` client, against a server whose model follows a script."""

import contextlib
import json
import socket
import threading
import time

import openai
import pydantic
import pytest
import uvicorn
from scripted import model_of
from templates import ChatScript

from structgen.server import compiling
from structgen.server.app import create_app

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    {"type": "function", "name": name, "description": "Tells.", "parameters": PARAMETERS} for name in "fg"
]
CHAT_TOOLS = [
    {"type": "function", "function": {k: v for k, v in tool.items() if k != "type"}} for tool in TOOLS
]
ASK = [{"role": "user", "content": "Go!"}]
THOUGHT = "<think>\nIt may rain.\n</think>\n\n"
CALLS = "\n".join(
    f'<tool_call>\n{{"name": "{name}", "arguments": {{"city": "{city}"}}}}\n</tool_call>'
    for name, city in [("f", "Oslo"), ("g", "Lima")]
)


class City(pydantic.BaseModel):
    city: str


@contextlib.contextmanager
def serving(name, **connected):
    """A client, and the script of the model behind it. The script writes whatever its `text` is."""
    script = ChatScript(name, lambda prompt: {script.text: 1})
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as listener:
        patch.setattr(compiling, "WORKERS", 1)
        model = model_of(script, 20_000, **connected)
        app = create_app(model, "long/name", api_key=None, max_queue=64, show_schema=True, alias="m")
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive()
                time.sleep(0.02)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
            yield openai.OpenAI(base_url=url, api_key="none", max_retries=0), script
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def _qwen():
    with serving("qwen3", generation_config={"do_sample": True, "top_k": 1}) as served:
        yield served


@pytest.fixture
def saying(_qwen):
    client, script = _qwen

    def start(text):
        script.text, script.prompts, client.script = text, [], script
        return client

    return start


def both_ways(client, **settings):
    """The message of a whole reply, which a stream must equal, and the stream's deltas."""
    request = {"model": "m", "messages": ASK, **settings}
    choice = client.chat.completions.create(**request).choices[0]
    chunks = [chunk.choices[0] for chunk in client.chat.completions.create(**request, stream=True)]
    deltas, message = [chunk.delta for chunk in chunks], choice.message
    assert "".join(delta.content or "" for delta in deltas) == (message.content or "")
    thought = "".join(getattr(delta, "reasoning_content", "") for delta in deltas)
    assert thought == getattr(message, "reasoning_content", "") == getattr(message, "reasoning", "")
    for index, call in enumerate(message.tool_calls or ()):
        own = [part.function for delta in deltas for part in delta.tool_calls or () if part.index == index]
        assert (own[0].name, "".join(part.arguments for part in own)) == (
            call.function.name,
            call.function.arguments,
        )
    assert chunks[-1].finish_reason == choice.finish_reason
    return choice, deltas


def calls_of(message):
    return [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()]


def test_a_chat_has_its_thought_apart_and_its_calls_in_deltas(saying):
    choice, deltas = both_ways(saying(f"{THOUGHT}Let me see.\n{CALLS}"), tools=CHAT_TOOLS)
    message = choice.message
    assert (message.reasoning_content, message.content) == ("It may rain.", "Let me see.")
    assert calls_of(message) == [("f", {"city": "Oslo"}), ("g", {"city": "Lima"})]
    assert sum(bool(delta.tool_calls) for delta in deltas) > 6


def test_gpt_oss_calls_after_a_thought():
    with serving("gptoss") as (client, script):
        script.text = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant to=functions.f"
        script.text += '<|channel|>commentary json<|message|>{"city": "Oslo"}'
        message = both_ways(client, tools=CHAT_TOOLS, temperature=0)[0].message
    assert (message.reasoning_content, calls_of(message)) == ("Hm.", [("f", {"city": "Oslo"})])


def test_a_strict_template_gets_two_instructions_and_an_effort_that_it_does_not_know():
    messages = [{"role": "system", "content": "One."}, {"role": "developer", "content": "Two."}, *ASK]
    with serving("qwen3_8") as (client, script):
        script.text = "Hm.\n</think>\n\nDone."
        choice, _ = both_ways(client, messages=messages, reasoning_effort="high", temperature=0)
    assert choice.message.content == "Done."


@pytest.mark.parametrize("thought", ["", THOUGHT])
@pytest.mark.parametrize(
    ("answer", "settings"),
    [
        ("It rains.", {}),
        ('{"city": "Oslo"}', {"response_format": {"type": "json_object"}}),
        ('{"city": "Oslo"}', {"response_format": {"type": "json_object"}, "tools": CHAT_TOOLS}),
        (" yes", {"extra_body": {"structured_outputs": {"choice": [" yes", "no"]}}}),
    ],
)
def test_the_model_decides_whether_to_think(saying, thought, answer, settings):
    message = both_ways(saying(thought + answer), **settings)[0].message
    assert (message.content, hasattr(message, "reasoning")) == (answer, bool(thought))


@pytest.mark.parametrize(
    "settings",
    [{"reasoning_effort": "none"}, {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}}],
)
def test_a_thought_can_be_turned_off(saying, settings):
    client = saying("It rains.")
    assert both_ways(client, **settings)[0].message.content == "It rains."
    assert client.script.prompts[0].endswith("<think>\n\n</think>\n\n")


@pytest.mark.parametrize("tools", [openai.omit, CHAT_TOOLS])
def test_a_stop_string_ends_only_free_text(saying, tools):
    choice = both_ways(saying(f"{THOUGHT}It will rain. Then sun."), tools=tools, stop=["rain", "Oslo"])[0]
    assert (choice.message.reasoning, choice.message.content, choice.finish_reason) == (
        "It may rain.",
        "It will ",
        "stop",
    )
    if tools:
        assert len(both_ways(saying(CALLS), tools=tools, stop="Oslo")[0].message.tool_calls) == 2


def test_free_text_that_the_limit_ends_is_cut_off(saying):
    choice = both_ways(saying(THOUGHT + "long " * 50), max_tokens=60)[0]
    assert (choice.finish_reason, choice.closed_by_budget) == ("length", False)


def test_allowed_tools_and_harmless_fields(saying):
    allowed = {"mode": "required", "tools": [{"type": "function", "function": {"name": "g"}}]}
    messages = [*ASK, {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}, *ASK]
    choice = both_ways(
        saying(CALLS.partition("</tool_call>\n")[2]),
        messages=messages,
        tools=CHAT_TOOLS,
        tool_choice={"type": "allowed_tools", "allowed_tools": allowed},
        store=True,
        verbosity="low",
        prompt_cache_retention="24h",
        stream_options={"include_obfuscation": False},
        frequency_penalty=2,
    )[0]
    assert calls_of(choice.message) == [("g", {"city": "Lima"})]


def test_a_structural_tag_is_a_response_format(saying):
    tag = {
        "type": "structural_tag",
        "structures": [{"begin": "<a>", "schema": PARAMETERS, "end": "</a>"}],
        "triggers": ["<a"],
    }
    client = saying('See <a>{"town": "Oslo"}</a>')
    for settings in (
        {"response_format": tag},
        {"extra_body": {"structured_outputs": {"structural_tag": json.dumps(tag)}}},
    ):
        assert both_ways(client, max_tokens=40, temperature=0, **settings)[0].message.content.startswith(
            'See <a>{"city"'
        )


def test_the_checkpoint_s_settings_apply_where_a_request_has_none(saying, monkeypatch):
    client = saying("")
    monkeypatch.setattr(client.script, "_answers", lambda prompt: {"a": 0.6, "b": 0.4})

    def texts(**settings):
        reply = client.completions.create(
            model="long/name", prompt=["?"] * 20, n=2, seed=3, extra_body=settings
        )
        assert (len(reply.choices), reply.model) == (40, "m")
        return {choice.text for choice in reply.choices}

    assert texts() == {"a"}
    assert set().union(*(texts(top_k=0, seed=seed) for seed in range(8))) == {"a", "b"}


def response_both_ways(client, **settings):
    whole = client.responses.create(model="m", **settings)
    with client.responses.stream(model="m", **settings) as stream:
        events, streamed = list(stream), stream.get_final_response()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert [item.type for item in streamed.output] == [item.type for item in whole.output]
    assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == whole.output_text
    openai.types.responses.Response.model_validate(whole.to_dict())
    return whole, events


def test_a_response_has_items_that_go_back_as_input(saying):
    client = saying(f"{THOUGHT}Let me see.\n{CALLS}")
    response, events = response_both_ways(client, instructions="Be brief.", input="Go!", tools=TOOLS)
    thought, text, *calls = response.output
    assert (thought.content[0].text, text.content[0].text) == ("It may rain.", "Let me see.")
    assert [(call.name, call.arguments) for call in calls] == [
        ("f", '{"city": "Oslo"}'),
        ("g", '{"city": "Lima"}'),
    ]
    assert "".join(e.delta for e in events if "arguments.delta" in e.type) == "".join(
        c.arguments for c in calls
    )
    assert response.usage.output_tokens_details.reasoning_tokens == len("\nIt may rain.\n") + 2
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": "Wet."} for call in calls]
    client = saying("Wet.")
    assert (
        client.responses.create(model="m", input=[*ASK, *response.output, *results], tools=TOOLS).output_text
        == "Wet."
    )
    assert f"{THOUGHT}Let me see.\n{CALLS}<|im_end|>" in client.script.prompts[0]


def test_a_response_that_the_budget_closed_is_completed(saying):
    client = saying('{"city": "' + "Oslo " * 20 + '"}')
    response = client.responses.parse(model="m", input="Go!", text_format=City, max_output_tokens=20)
    assert (response.status, response.closed_by_budget, response.forced) == ("completed", True, ["/city"])
    assert response.output_parsed.city.startswith("Oslo")
    cut = client.responses.create(model="m", input="Go!", max_output_tokens=20)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")


@pytest.mark.parametrize(
    ("settings", "param", "words"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "stores nothing"),
        ({"conversation": "conv_1"}, "conversation", "stores nothing"),
        ({"background": True}, "background", "stores nothing"),
        ({"input": [{"id": "msg_1"}]}, "input[0]", "item_reference"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_image"}]}]},
            "input[0].content",
            "only text",
        ),
        ({"tools": [{"type": "web_search"}]}, "tools", "web_search"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "name": "h"}}, "tool_choice", "no tool"),
        (
            {"tools": TOOLS, "tool_choice": "required", "max_output_tokens": 2},
            "max_output_tokens",
            "max_output_tokens",
        ),
        (
            {"text": {"format": {"type": "json_schema", "name": "a", "schema": {"enum": []}}}},
            "text.format",
            "no value",
        ),
    ],
)
def test_a_response_s_refusal_names_the_parameter(saying, settings, param, words):
    with pytest.raises(openai.BadRequestError, match=words) as raised:
        saying("").responses.create(**{"model": "m", "input": "Go!", **settings})
    assert raised.value.param == param


def test_gpt_oss_has_a_header_before_an_answer_and_none_before_a_call():
    thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    settings = {"tools": CHAT_TOOLS, "response_format": {"type": "json_object"}, "temperature": 0}
    with serving("gptoss") as (client, script):
        script.text = thought + '<|channel|>final<|message|>{"a": 1}'
        for own in (settings, {"temperature": 0}):
            message = both_ways(client, **own)[0].message
            assert (message.reasoning, message.content) == ("Hm.", '{"a": 1}')
        script.text = (
            thought + '<|channel|>commentary to=functions.f <|constrain|>json<|message|>{"city": "Oslo"}'
        )
        assert calls_of(both_ways(client, **settings)[0].message) == [("f", {"city": "Oslo"})]


def test_an_answer_that_looks_like_a_call_is_an_answer():
    with serving("smollm2") as (client, script):
        script.text = '{"name": "f", "arguments": 5}'
        settings = {"tools": CHAT_TOOLS, "response_format": {"type": "json_object"}, "temperature": 0}
        message = both_ways(client, **settings)[0].message
        assert (message.content, message.tool_calls) == (script.text, None)
