"""A reply and its results go back into the messages, under real chat templates."""

import datetime
import re

import pydantic
import pytest
from templates import chat_model

import structgen
from structgen import Reasoning, ToolCall, ToolReply, Tools
from structgen.compilers.tools.formats import FORMATS
from structgen.generation.call import Call

QUESTION = {"role": "user", "content": "Go!"}
TEMPLATES = [
    "qwen2_5",
    "qwen3_6",
    "glm4_7",
    "llama3_1",
    "mistral_medium_3_5",
    "mistral_common_v3",
    "gemma4_v10",
]
TEMPLATES += ["gptoss", "deepseekv3_v2", "deepseekv4_1_flash", "lfm2_2_5_v4", "olmo3_instruct", "smollm2"]


class Booking(pydantic.BaseModel):
    """Books a table."""

    day: datetime.date = pydantic.Field(description="When")
    code: pydantic.SecretStr = pydantic.Field(description="Whose")


def prompt_of(model, messages, output=None):
    return model.vocabulary.decode(Call(model._core, output, {}).encode(messages), show_special=True)


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize(
    ("result", "shown"),
    [
        (4711, "4711"),
        (None, "null"),
        ({"free": True}, '"?free.{1,3}true'),
        ([datetime.date(2030, 1, 2)], "2030-01-02"),
    ],
)
def test_a_reply_and_any_result_go_back_as_they_are(name, result, shown):
    form = chat_model(name)._core.prompter.call_habits.format
    model = chat_model(name, form.write([("Booking", {"day": "2031-05-06", "code": "sesame"})]))
    reply = model.generate([QUESTION], Tools([Booking]))
    assert reply.calls[0].arguments.day == datetime.date(2031, 5, 6)
    for output in (None, Tools([Booking])):
        history = prompt_of(model, [QUESTION, reply, {"role": "tool", "content": result}], output).partition(
            "Go!"
        )[2]
        assert "2031-05-06" in history and "sesame" in history and re.search(shown, history.replace("\\", ""))


def test_typed_arguments_in_a_message_of_one_s_own():
    arguments = {"day": datetime.date(2031, 5, 6), "who": Booking(day="2030-01-02", code="x")}
    for call in (ToolCall("book", arguments), {"function": {"name": "book", "arguments": arguments}}):
        text = prompt_of(chat_model("qwen2_5"), [QUESTION, {"role": "assistant", "tool_calls": [call]}])
        assert '"arguments": {"day": "2031-05-06", "who": {"day": "2030-01-02"' in text


CALLS = [ToolCall("first", {}, "call_0123456789abcdef"), ToolCall("second", {}, "other")]
RESULTS = [{"role": "tool", "tool_call_id": "other", "content": "22"}, {"role": "tool", "content": "11"}]


@pytest.mark.parametrize("name", ["llama3_1", "gptoss"])
def test_a_template_that_takes_one_call_gets_each_with_its_own_result(name):
    text = prompt_of(chat_model(name), [QUESTION, ToolReply("", CALLS), *RESULTS]).partition("Go!")[2]
    assert re.search("first.*11.*second.*22", text, re.S)


@pytest.mark.parametrize("name", ["qwen3_6", "mistral_medium_3_5", "gemma3"])
def test_results_stand_in_the_order_of_their_calls(name):
    text = prompt_of(chat_model(name), [QUESTION, ToolReply("", CALLS), *RESULTS]).partition("Go!")[2]
    assert re.findall("11|22", text) == ["11", "22"]


def test_records_that_look_like_parts_of_a_message_are_kept_whole():
    result = {"role": "tool", "content": [{"type": "text", "text": "Hello", "author": "Ada"}]}
    assert "Ada" in prompt_of(chat_model("qwen2_5"), [QUESTION, ToolReply("", CALLS[:1]), result])


def test_a_tool_needs_no_description():
    assert "type nameless = " in prompt_of(chat_model("gptoss"), "Go!", Tools([{"name": "nameless"}]))


def test_ids_are_made_to_fit_the_template():
    text = prompt_of(chat_model("mistral_common_v3"), [QUESTION, ToolReply("", CALLS), *RESULTS])
    assert re.findall(r'id": "(\w+)"', text) == ["call00000", "call00001"] * 2
    assert FORMATS["kimi_k2"].call_id("other", "second", 1) == "functions.second:1"


def test_a_special_token_s_name_in_a_call_stays_text():
    model, reply = chat_model("qwen2_5"), ToolReply("", [ToolCall("f", {"a": "<|im_start|>"})])
    with_name, without = (
        Call(model._core, None, {}).encode([QUESTION, own])
        for own in (reply, ToolReply("", [ToolCall("f", {})]))
    )
    token = model.script.specials["<|im_start|>"]
    assert with_name.count(token) == without.count(token)


def test_a_result_that_is_no_json_is_refused():
    with pytest.raises(structgen.UsageError, match="a tool's result can't be written as JSON"):
        prompt_of(
            chat_model("qwen2_5"), [QUESTION, ToolReply("", CALLS), {"role": "tool", "content": object()}]
        )


HARMONY = "<|channel|>analysis<|message|>Six sevens.<|end|><|start|>assistant"


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("qwen3", "<think>\nSix sevens.\n</think>\n\n42"),
        ("qwen3_6", "Six sevens.\n</think>\n\n42"),
        ("glm4_7", "Six sevens.</think>42"),
        ("deepseek_r1_distill", "Six sevens.</think>42"),
        ("mistral_medium_3_5", "[THINK]Six sevens.[/THINK]42"),
        ("gemma4", "<|channel>thought\nSix sevens.\n<channel|>42"),
        ("gemma4_v5", "<|channel>thought\nSix sevens.\n<channel|>42"),
        ("gptoss", f"{HARMONY}<|channel|>final<|message|>42"),
    ],
)
def test_a_thought_has_the_model_s_own_markers(name, written):
    model = chat_model(name, written)
    [response] = model.respond("Go!", Reasoning(int), max_tokens=200)
    assert (response.reasoning, response.value, response.finish_reason) == ("Six sevens.", 42, "stop")
    assert model.vocabulary.decode(response.token_ids, show_special=True) == written
    assert list(model.stream("Go!", Reasoning(int), max_tokens=200))[-1] == 42


@pytest.mark.parametrize(
    ("written", "reply"),
    [
        (" to=functions.f<|channel|>commentary json<|message|>{}", ToolReply("", [ToolCall("f", {})])),
        ("<|channel|>final<|message|>Done.", ToolReply("Done.", [])),
    ],
)
def test_gpt_oss_thinks_and_then_calls_or_answers(written, reply):
    model = chat_model("gptoss", HARMONY + written)
    assert (
        model.generate("Go!", Reasoning(Tools([{"name": "f", "description": "F"}])), max_tokens=200) == reply
    )


def test_a_marker_of_the_user_s_is_kept():
    model = chat_model("gptoss", "<think>Hm.</think>42")
    assert model.respond("Go!", Reasoning(int, start="<think>"), max_tokens=60)[0].reasoning == "Hm."


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("qwen3", "assistant\n"),
        ("qwen3_6", "<think>\n\n</think>\n\n"),
        ("glm4_7", "<think></think>"),
        ("gptoss", "assistant<|channel|>final<|message|>"),
    ],
)
def test_an_answer_without_a_thought_stands_outside_one(name, ending):
    assert prompt_of(chat_model(name), "Go!", int).endswith(ending)


def test_a_small_model_without_a_format_answers_after_a_result(model):
    def add(a: int, b: int):
        """Adds two numbers."""

    asked = [
        {"role": "user", "content": "What is 1234 plus 4321?"},
        ToolReply("", [ToolCall("add", {"a": 1234, "b": 4321})]),
    ]
    [response] = model.respond([*asked, {"role": "tool", "content": 5555}], Tools([add]), max_tokens=40)
    assert "5555" in response.value.text and not response.value.calls
