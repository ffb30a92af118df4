"""A reply that keeps repeating its calls."""

import pytest
from templates import chat_model

from structgen import ToolCall, Tools

A, B = ("roll", {"sides": 6}), ("roll", {"sides": 20})


def roll(sides: int):
    """Rolls a die."""


@pytest.mark.parametrize("name", ["smollm2", "qwen2_5", "qwen3_coder", "deepseekv4_1_flash", "lfm2_v2"])
@pytest.mark.parametrize(
    ("written", "kept"), [([A] * 9, [A]), ([B, *[A] * 9], [B, A]), ([A, B] * 5, [A, B]), ([A] * 3, [A] * 3)]
)
def test_a_loop_ends_after_the_last_new_call(name, written, kept):
    form = chat_model(name)._core.prompter.call_habits.format
    model, tools = chat_model(name, form.write(written)), Tools([roll], "required")
    [response] = model.respond("Go!", tools)
    assert response.value.calls == [ToolCall(*call) for call in kept]
    assert (response.forced, response.finish_reason) == (["/calls"] * (written != kept), "stop")
    assert "".join(model.stream("Go!", tools, as_text=True)) == response.text


def test_without_repair_the_repeats_stay():
    model = chat_model("smollm2", "\n".join(['{"name": "roll", "arguments": {"sides": 6}}'] * 6))
    assert len(model.generate("Go!", Tools([roll]), repair=False).calls) == 6
