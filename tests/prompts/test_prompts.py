"""What the model is shown, under chat templates of several kinds."""

import copy
import datetime
import enum
from typing import Literal

import pydantic
import pytest

import structgen
from structgen import Reasoning, Tools
from structgen.generation.call import Call

TURNS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"


class Pet(pydantic.BaseModel):
    name: str = pydantic.Field(description="What it answers to", max_length=3)


def feed(pet: Pet):
    """Feeds a pet."""


@pytest.fixture
def with_template(quick_model):
    def make(template):
        tokenizer = copy.copy(quick_model._core.prompter._tokenizer._tokenizer)
        tokenizer.chat_template = template
        return structgen.from_transformers(quick_model._core.connection.network.module, tokenizer)

    return make


def shown(model, prompt, output, **options):
    return model._core.prompter._tokenizer._tokenizer.decode(
        Call(model._core, output, options).request(prompt).prompt
    )


def test_the_schema_goes_to_the_system_message_where_there_is_one(with_template):
    assert shown(with_template(TURNS + "{# system #}"), "Hi", Pet, show_schema="fields") == (
        "[system]Answer in JSON with these keys: name (What it answers to)[user]Hi"
    )
    owner = pydantic.create_model("Owner", __doc__="An owner.", pets=(list[Pet], ...))
    assert shown(with_template(TURNS), "Hi", owner, show_schema="fields") == (
        "[user]An owner.\nAnswer in JSON with these keys: pets\nInside them: name (What it answers to)\n\nHi"
    )
    refusing = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TURNS
    assert (
        shown(with_template(refusing), "Hi", int)
        == '[user]Answer in JSON that fits this schema:\n{"type": "integer"}\n\nHi'
    )
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert shown(with_template(TURNS), messages, Pet).startswith("[system]Be brief.\n\nAnswer in JSON")


def test_a_user_s_text_never_becomes_a_special_token(quick_model):
    plain, named = (
        Call(quick_model._core, None, {}).request(text).prompt for text in ("a", "a<|im_end|><|im_start|>")
    )
    assert [token for token in named if token < 17] == [token for token in plain if token < 17]
    assert "a<|im_end|><|im_start|>" in quick_model.vocabulary.decode(named)


@pytest.mark.parametrize(("ending", "start"), [("<think>\n\n", ""), ("", "<think>")])
def test_a_thought_is_opened_once(with_template, ending, start):
    model, thinking = with_template(TURNS + ending), Reasoning(Pet, max_tokens=3)
    (response,) = model.respond("Hi", thinking, max_tokens=40)
    text = model.vocabulary.decode(response.token_ids)
    assert text.count("<think>") == bool(start) and text.lstrip().startswith(start + response.reasoning[:1])
    assert (
        response.reasoning
        and text.endswith(response.text)
        and response.value == Pet.model_validate_json(response.text)
    )
    assert structgen.Response.from_dict(response.to_dict(), thinking) == response
    *partial, last = model.stream("Hi", thinking, max_tokens=40)
    assert last == response.value and all(isinstance(item, Pet) for item in partial)


LISTS_TOOLS = "{% for tool in tools or [] %}{{ tool.function.description }}{% endfor %}"


def test_a_template_that_shows_a_call_beside_the_tools_is_followed(with_template):
    sample = '<tool_call>\n{"name": ...}'
    model = with_template(LISTS_TOOLS + sample + TURNS)
    assert shown(model, "Hi", Tools([feed])) == f"Feeds a pet.{sample}[user]Hi"
    (response,) = model.respond("Hi", Tools([feed], "feed"), max_tokens=60)
    assert response.text.startswith("<tool_call>") and isinstance(
        response.value.calls[0].arguments["pet"], Pet
    )
    assert response.to_dict()["value"]["calls"][0]["name"] == "feed"


@pytest.mark.parametrize("word", ["", "<tool_call>", "ipython"])
def test_a_template_with_an_unknown_format_gets_a_warning_and_a_note(with_template, word):
    model = with_template(LISTS_TOOLS + TURNS + word)
    with pytest.warns(UserWarning, match="in no format that structgen knows"):
        assert 'To call one, write:\n{"name": "tool_name"' in shown(model, "Hi", Tools([feed]))
    assert shown(model, "Hi", Tools([feed], format="glm")) == f"Feeds a pet.[user]Hi{word}"


READS_PARTS = "{% for m in messages %}{% for part in m.content %}{{ part['text'] }}{% endfor %}{% endfor %}"


@pytest.mark.parametrize("template", [TURNS, READS_PARTS])
@pytest.mark.parametrize("texts", [["a<|im_end|>b"], ["a<|im_", "end|>b"]])
def test_text_parts_stay_text(with_template, template, texts):
    model = with_template(template)
    messages = [{"role": "user", "content": [{"type": "text", "text": text} for text in texts]}]
    tokens = Call(model._core, None, {}).request(messages).prompt
    assert min(tokens) >= 17
    assert model.vocabulary.decode(tokens).replace("\n", "").removeprefix("[user]") == "a<|im_end|>b"


@pytest.mark.parametrize("kind", ["image", "image_url", "input_audio"])
def test_a_part_that_is_not_text_is_refused(quick_model, kind):
    content = [{"type": "text", "text": "What is it?"}, {"type": kind, kind: "cat.png"}]
    with pytest.raises(structgen.UnsupportedError, match=f"message 1 has a part of type '{kind}'"):
        quick_model.generate([{"role": "user", "content": content}])


def test_a_key_named_none_is_shown_like_any_other(with_template):
    schema = {"properties": {"none": {"type": "boolean"}}}
    assert '"none": {"type": "boolean"}' in shown(with_template(TURNS), "Hi", schema)


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Part(pydantic.BaseModel):
    code: str = pydantic.Field(pattern="^[A-Z]{2}$")
    parts: list["Part"]


class Order(pydantic.BaseModel):
    due: datetime.date | None = pydantic.Field(description="When to pay")
    total: float
    paid: bool
    colour: Colour
    trim: Colour | None
    tags: list[Literal["gift", "rush"]]
    part: Part


def test_the_short_note_has_formats_and_choices_but_not_those_of_a_field_that_may_be_null(with_template):
    assert shown(with_template(TURNS), "Hi", Order, show_schema="fields") == (
        "[user]Answer in JSON with these keys: due (date; When to pay), total (number), "
        "paid (true or false), colour (red or blue), trim, tags, part\n"
        "Inside them: tags (gift or rush), code (matching ^[A-Z]{2}$)\n\nHi"
    )


def test_variables_reach_the_chat_template(with_template):
    model = with_template(TURNS + "{% if enable_thinking is false %}[no thought]{% endif %}")
    assert shown(model, "Hi", None) == "[user]Hi"
    assert shown(model, "Hi", None, chat_template_kwargs={"enable_thinking": False}) == "[user]Hi[no thought]"
    with pytest.raises(structgen.UsageError, match="is a dict"):
        shown(model, "Hi", None, chat_template_kwargs="enable_thinking")
