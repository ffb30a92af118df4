"""Learns how a model writes calls and thoughts, by rendering samples through its own chat template.

A template's source would mislead: it may name a tag that it never writes, and some are Python code.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from structgen.compilers.interface import reply_reader
from structgen.compilers.reasoning import Markers
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.formats import FORMATS, Format
from structgen.compilers.tools.parts import usual
from structgen.compilers.tools.reader import first_call_at
from structgen.guides.check import check
from structgen.prompts.tokenizer import Tokenizer

# Each sample has a word that no template would write by itself.
_QUESTION, _ANSWER, _THOUGHT, _ABOUT, _RESULT = "Qzquestion", "Qzanswer", "Qzthought", "Qzabout", "Qzresult"
_NAMES = ("qz_first", "qz_second")
# The values are strings, since Llama 4's template puts quotes around any value.
_ARGUMENTS = {"city": "Oslo", "unit": "C"}
_PARAMETERS = {
    "type": "object",
    "properties": {key: {"type": "string", "description": key} for key in _ARGUMENTS},
    "required": list(_ARGUMENTS),
}
_TOOLS = [
    {"type": "function", "function": {"name": name, "description": _ABOUT, "parameters": _PARAMETERS}}
    for name in _NAMES
]
# A template reads an earlier thought from one of these keys of its message.
THOUGHT_KEYS = ("reasoning_content", "reasoning", "thinking")
# A template turns thinking on or off by one of these variables.
THINKING_SWITCHES = ("enable_thinking", "thinking")
# Some templates drop every thought, so their markers are known only from the prompt or the vocabulary.
_KNOWN_MARKERS = (
    Markers(),
    Markers("[THINK]", "[/THINK]"),
    Markers("<|channel>thought", "<channel|>"),
    Markers("<seed:think>", "</seed:think>"),
)


@dataclass(frozen=True)
class CallHabits:
    """What a template does with tools, with calls and with their results."""

    shows_tools: bool = False
    renders_calls: bool = False
    # The name of its format, or None if it has none that structgen knows.
    format_name: str | None = None
    wants_arguments_as_text: bool = False
    takes_several_calls: bool = True
    # It writes a result of one of these types as data, so that needn't be turned into a string first.
    result_types: tuple[type, ...] = ()

    @property
    def format(self) -> Format:
        return FORMATS[self.format_name or "json"]


@dataclass(frozen=True)
class ThoughtHabits:
    """How a template marks a thought. `markers` is None for a model that is not known to think."""

    markers: Markers | None = None
    # A prompt ends with this text, and an answer without a thought begins with that one.
    prompt_ending: str = ""
    answer_opening: str = ""


class TemplateProbe:
    """`has_token` says whether a text is one token of the model's vocabulary."""

    def __init__(self, tokenizer: Tokenizer, has_token: Callable[[str], bool]) -> None:
        self._tokenizer, self._has_token = tokenizer, has_token

    def _render(self, *messages: dict[str, Any], **variables: Any) -> str:
        """A conversation that begins with the sample question. It is empty if the template rejects it."""
        conversation = [{"role": "user", "content": _QUESTION}, *messages]
        try:
            return self._tokenizer.render_chat(conversation, variables)
        except Exception:  # A template is the model's own code, and can raise anything.
            return ""

    def _reply(self, message: dict[str, Any], *following: dict[str, Any], **variables: Any) -> str:
        """The text after the question. Some templates need the reply to be last, and some refuse that."""
        reply = {"role": "assistant", **message}
        text = self._render(reply, add_generation_prompt=False, **variables)
        return (text or self._render(reply, *following, **variables)).partition(_QUESTION)[2]

    def _answer(self, **keys: str) -> str:
        return self._reply({"content": _ANSWER, **keys}, {"role": "user", "content": "Go on."})

    def _calls(self, form: Format, as_text: bool, count: int = 1, result: Any = None) -> str:
        arguments = json.dumps(_ARGUMENTS) if as_text else _ARGUMENTS
        ids = {name: form.call_id(None, name, number) for number, name in enumerate(_NAMES[:count])}
        calls = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for name, call_id in ids.items()
        ]
        results = [
            {"role": "tool", "tool_call_id": call_id, "name": name, "content": result or _RESULT}
            for name, call_id in ids.items()
        ]
        message = {"role": "assistant", "content": "", "tool_calls": calls}
        if result:
            return self._render(message, *results, tools=_TOOLS)
        return self._reply(message, *results, tools=_TOOLS)

    def call_habits(self) -> CallHabits:
        with_tools = self._render(tools=_TOOLS)
        shows_tools = _ABOUT in with_tools
        # Kimi's template writes a call's id, and not its name.
        sample_format = (
            FORMATS["kimi_k2"] if _NAMES[0] in self._calls(FORMATS["kimi_k2"], False) else FORMATS["json"]
        )
        as_text = next((way for way in (False, True) if _NAMES[0] in self._calls(sample_format, way)), None)
        if as_text is None:
            # Some templates, such as SmolLM3's, write no calls, but show the model one beside the tools.
            shows_a_call = shows_tools and re.search(r'<tool_call>\s*\{"name"', with_tools)
            return CallHabits(shows_tools, format_name="hermes" if shows_a_call else None)
        answer = self._answer()
        # One sample serves all formats whose ids are alike.
        samples = {form.ids: form for form in FORMATS.values()}
        texts = {ids: self._calls(form, as_text) for ids, form in samples.items()}
        name = next((name for name, form in FORMATS.items() if _is_in(name, texts[form.ids], answer)), None)
        form = FORMATS[name or "json"]
        results = ({"qz": _RESULT}, [{"qz": _RESULT}])
        rendered = [(result, self._calls(form, as_text, result=result)) for result in results]
        return CallHabits(
            shows_tools,
            renders_calls=True,
            format_name=name,
            wants_arguments_as_text=as_text,
            takes_several_calls=_NAMES[1] in self._calls(form, as_text, count=2),
            result_types=tuple(
                type(data) for data, text in rendered if _RESULT in text and "{'qz'" not in text
            ),
        )

    def thought_habits(self) -> ThoughtHabits:
        switches = dict.fromkeys(THINKING_SWITCHES, True)
        prompt = self._render(**switches).partition(_QUESTION)[2]
        thinking = self._reply({"content": _ANSWER, **dict.fromkeys(THOUGHT_KEYS, _THOUGHT)}, **switches)
        markers = _rendered_markers(prompt, thinking) or self._known_markers(prompt)
        plain = self._answer().partition(_ANSWER)[0]
        opening = plain.removeprefix(prompt)
        # Only gpt-oss and its like need a header before an answer. An empty thought is no such header.
        is_header = any(opening == usual(form.text_opening) for form in FORMATS.values())
        return ThoughtHabits(markers, prompt, opening if is_header else "")

    def _known_markers(self, prompt: str) -> Markers | None:
        for markers in _KNOWN_MARKERS:
            if prompt.rstrip().endswith(markers) or self._has_token(markers.end):
                return markers
        return None


def _rendered_markers(prompt: str, thinking: str) -> Markers | None:
    """The markers around the sample thought in a rendered reply. The prompt may have the first already."""
    before, _, rest = thinking.partition(_THOUGHT)
    between, has_answer, _ = rest.partition(_ANSWER)
    start = before[len(prompt) :].strip() if before.startswith(prompt) else ""
    if not start and (last_tag := re.search(r"<[^<>]+>\w*$|\[[^\[\]]+\]$", before.rstrip())):
        start = last_tag[0]
    return Markers(start, between.strip()) if has_answer and start and between.strip() else None


def _is_in(format_name: Any, rendered: str, answer: str) -> bool:
    """Whether a rendered reply has the sample call in this format. `answer` is a reply that has only text."""
    start = first_call_at(FORMATS[format_name], rendered)
    # Whatever stands before a call must stand before an answer too, or it is part of another format.
    if start is None or not answer.startswith(rendered[:start].rstrip()):
        return False
    tools = Tools(_TOOLS, _NAMES[0], format=format_name)
    reader, verdict = reply_reader(tools), check(tools, rendered[start:])
    reader.read(rendered[start:])
    call = reader.calls[0] if reader.calls else None
    if not call or call.end is None or json.loads(call.arguments) != _ARGUMENTS:
        return False
    return verdict.position is None or verdict.position >= call.end
