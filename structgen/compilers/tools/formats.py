"""The table of the formats in which the families of models write tool calls.

To add a format, add a row to `FORMATS` and its name to `FormatName`. The mask, the reader and the choice by a
model's chat template all follow from the row.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from structgen.compilers.notations import elements
from structgen.compilers.notations.base import Notation
from structgen.compilers.notations.keywords import KEYWORDS
from structgen.compilers.notations.literals import GEMMA, JSON, PYTHON, dumps
from structgen.compilers.tools.parts import GAP, LINE, SPACE, Loose, OneOf, Parts, maybe, usual

FormatName = Literal[
    "json", "hermes", "llama3", "llama4", "qwen3_coder", "glm", "mistral", "mistral_nemo", "gemma4",
    "gpt_oss", "deepseek_v3", "deepseek_v3_1", "deepseek_v3_2", "deepseek_v4", "deepseek_v4_1", "kimi_k2",
    "lfm2", "olmo3",
]  # fmt: skip

# In a head, this stands for the tool's name. A name between quotes may be any text.
NAME = Loose(r"[A-Za-z0-9_./\x80-\U0010ffff-]+")
_NINE_CHARACTERS = Loose("[A-Za-z0-9]{9}", "call00000")


@dataclass(frozen=True, eq=False)
class Format:
    """How one family writes calls: `opening`, the calls with a `separator` between them, and `closing`.

    A call is a head, the arguments and the `tail`.
    """

    head: Parts
    arguments: Notation = JSON
    tail: Parts = ()
    separator: Parts = ()
    opening: Parts = ()
    closing: Parts = ()
    other_head: Parts = ()
    # Free text ends where this stands, and the calls begin. By default, it is the calls' first part.
    own_trigger: Parts = ()
    # These may stand before and after the calls of a reply that has no free text.
    before: Parts = ()
    after: Parts = ()
    # If free text is a message of its own, these open it, and close it before a call.
    text_opening: Parts = ()
    text_closing: Parts = ()
    allows_several: bool = True
    # A chat template may need each call's id to have nine characters, or to be the call's own header.
    ids: Literal["any", "nine characters", "header"] = "any"

    @property
    def heads(self) -> list[tuple[Parts, Parts]]:
        """What stands before the tool's name and behind it, in each way to begin a call."""
        heads = filter(None, [self.head, self.other_head])
        return [(head[: head.index(NAME)], head[head.index(NAME) + 1 :]) for head in heads]

    @property
    def trigger(self) -> Parts:
        return self.own_trigger or (self.text_closing or self.opening or self.head)[:1]

    @property
    def quotes_names(self) -> bool:
        return usual(self.heads[0][1]).startswith('"')

    def call_id(self, given: Any, name: str, number: int) -> str:
        """An id that the chat template accepts for the call with this number in its conversation."""
        if self.ids == "header":
            return f"functions.{name}:{number}"
        fits = isinstance(given, str) and (self.ids == "any" or re.fullmatch(_NINE_CHARACTERS.pattern, given))
        return given if fits and given else f"call{number % 100_000:05}"

    def write(self, calls: Iterable[tuple[str, Any]]) -> str:
        """The text of some calls, each a name with its arguments, as a model would write it."""
        before, after = map(usual, self.heads[0])
        texts = [
            before + name + after + (self.arguments.write if isinstance(given, dict) else dumps)(given)
            for name, given in calls
        ]
        joined = usual(self.separator).join(text + usual(self.tail) for text in texts)
        return usual(self.opening) + joined + usual(self.closing)


_COLON, _COMMA = (GAP, ":", SPACE), (GAP, ",", SPACE)
_BLANKS = Loose(r"[ \t\r\n]*")


def _json_head(arguments_key: str, *first: OneOf) -> Parts:
    return "{", GAP, *first, '"name"', *_COLON, '"', NAME, '"', *_COMMA, f'"{arguments_key}"', *_COLON


def _deepseek_tag(words: str) -> str:
    """DeepSeek's special tokens have full-width bars, and a low block for each space."""
    return "<\uff5c" + words.replace(" ", "\u2581") + "\uff5c>"


def _deepseek_json(head: Parts, tail: Parts, separator: Loose) -> Format:
    return Format(
        (_deepseek_tag("tool call begin"), *head),
        tail=(*tail, _deepseek_tag("tool call end")),
        separator=(separator,),
        opening=(_deepseek_tag("tool calls begin"),),
        closing=(GAP, _deepseek_tag("tool calls end")),
    )


def _deepseek_dsml(prefix: str, section: str) -> Format:
    return Format(
        (f'<{prefix}invoke name="', NAME, '">', LINE),
        elements.deepseek(prefix),
        (f"</{prefix}invoke>",),
        (LINE,),
        (f"<{prefix}{section}>", LINE),
        (LINE, f"</{prefix}{section}>"),
        before=(GAP,),
    )


DSML = "\uff5cDSML\uff5c"
_TOOL_SEPARATOR = _deepseek_tag("tool sep")
_PYTHON_TAG, _PYTHON_START = maybe("<|python_tag|>"), maybe("<|python_start|>")
_TYPE_KEY = maybe('"type"', *_COLON, '"function"', *_COMMA)
_CONTENT_TYPE = OneOf(((" json",), (Loose(" ?"), "<|constrain|>json"), ()))

# The rows with tags come first, since a format without them also finds its calls inside those.
FORMATS: dict[str, Format] = {
    "hermes": Format(
        ("<tool_call>", LINE, *_json_head("arguments")), JSON, (GAP, "}", LINE, "</tool_call>"), ("\n",)
    ),
    "qwen3_coder": Format(
        ("<tool_call>", LINE, "<function=", NAME, ">", LINE),
        replace(elements.QWEN, values=PYTHON),
        ("</function>", LINE, "</tool_call>"),
        (LINE,),
        before=(GAP,),
        after=(GAP,),
    ),
    "glm": Format(
        ("<tool_call>", NAME, GAP), elements.GLM, ("</tool_call>",), (GAP,), before=(GAP,), after=(GAP,)
    ),
    "mistral": Format(
        ("[TOOL_CALLS]", NAME, maybe("[CALL_ID]", _NINE_CHARACTERS), "[ARGS]"), ids="nine characters"
    ),
    "mistral_nemo": Format(
        _json_head("arguments"),
        tail=(maybe(*_COMMA, '"id"', *_COLON, '"', _NINE_CHARACTERS, '"'), GAP, "}"),
        separator=_COMMA,
        opening=("[TOOL_CALLS]", GAP, "[", GAP),
        closing=(GAP, "]"),
        ids="nine characters",
    ),
    "gemma4": Format(
        ("<|tool_call>", "call:", NAME), GEMMA, ("<tool_call|>",), after=(maybe("<|tool_response>"),)
    ),
    "gpt_oss": Format(
        (" to=functions.", NAME, "<|channel|>commentary", _CONTENT_TYPE, "<|message|>"),
        other_head=("<|channel|>commentary to=functions.", NAME, _CONTENT_TYPE, "<|message|>"),
        after=(maybe("<|call|>"),),
        text_opening=("<|channel|>", OneOf((("final",), ("commentary",))), "<|message|>"),
        text_closing=("<|end|>", "<|start|>assistant"),
        allows_several=False,
    ),
    "deepseek_v3": _deepseek_json((f"function{_TOOL_SEPARATOR}", NAME, "\n```json\n"), ("\n```",), LINE),
    "deepseek_v3_1": _deepseek_json((NAME, _TOOL_SEPARATOR), (), GAP),
    "deepseek_v3_2": _deepseek_dsml(DSML, "function_calls"),
    "deepseek_v4": _deepseek_dsml(DSML, "tool_calls"),
    "deepseek_v4_1": _deepseek_dsml(f"{DSML} ", "calls"),
    "kimi_k2": Format(
        (
            "<|tool_call_begin|>functions.",
            NAME,
            ":",
            Loose("[0-9]{1,6}", "0"),
            "<|tool_call_argument_begin|>",
        ),
        tail=("<|tool_call_end|>",),
        opening=("<|tool_calls_section_begin|>",),
        closing=("<|tool_calls_section_end|>",),
        ids="header",
    ),
    "lfm2": Format((NAME,), KEYWORDS, (), _COMMA, ("<|tool_call_start|>", "["), ("]", "<|tool_call_end|>")),
    "olmo3": Format((NAME,), KEYWORDS, (), (LINE,), ("<function_calls>", GAP), (GAP, "</function_calls>")),
    "llama4": Format(
        (NAME,),
        KEYWORDS,
        separator=_COMMA,
        opening=(_PYTHON_START, "["),
        closing=("]",),
        own_trigger=(_PYTHON_START, "[", NAME, "("),
        after=(maybe("<|python_end|>"),),
    ),
    "llama3": Format(
        (_PYTHON_TAG, *_json_head("parameters", _TYPE_KEY)),
        tail=(GAP, "}"),
        separator=(OneOf((("; ",), ())),),
        own_trigger=(_PYTHON_TAG, "{", _BLANKS, _TYPE_KEY, '"name"'),
    ),
    "json": Format(_json_head("arguments"), JSON, (GAP, "}"), ("\n",), own_trigger=("{", _BLANKS, '"name"')),
}
