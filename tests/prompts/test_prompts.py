"""What the model is shown, under chat templates of several kinds."""

import copy

import pydantic
import pytest

import structgen
from structgen import Reasoning, Tools

TURNS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"


class Pet(pydantic.BaseModel):
    name: str = pydantic.Field(description="What it answers to", max_length=3)


def feed(pet: Pet):
    """Feeds a pet."""


@pytest.fixture
def with_template(quick_model):
    def make(template):
        tokenizer = copy.copy(quick_model._prompter._tokenizer)
        tokenizer.chat_template = template
        return structgen.from_transformers(quick_model._runner.forward.model, tokenizer)

    return make


def shown(model, prompt, output, **options):
    return model._prompter._tokenizer.decode(model._call(output, options).request(prompt).prompt)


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
        quick_model._call(None, {}).request(text).prompt for text in ("a", "a<|im_end|><|im_start|>")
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


@pytest.mark.parametrize(("sign", "start"), [("", "{"), ("<tool_call>", "<tool_call>"), ("ipython", "{")])
def test_tools_follow_the_chat_template(with_template, sign, start):
    model = with_template("{% for tool in tools %}{{ tool.function.description }}{% endfor %}" + TURNS + sign)
    assert shown(model, "Hi", Tools([feed])) == f"Feeds a pet.[user]Hi{sign}"
    (response,) = model.respond("Hi", Tools([feed], "feed"), max_tokens=60)
    assert response.text.startswith(start) and ('"parameters"' in response.text) == (sign == "ipython")
    assert isinstance(response.value.calls[0].arguments["pet"], Pet)
    assert response.to_dict()["value"]["calls"][0]["name"] == "feed"
