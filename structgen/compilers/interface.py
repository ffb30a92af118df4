"""What the layers above may ask of a constraint.

Users hold constraints, so each public name on one is a promise for good. Their methods are therefore
private, and other packages call these functions instead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from structgen.compilers.base import Compiled, Constraint
from structgen.compilers.composition import Text, checked_stops
from structgen.compilers.constraints import Choice, JsonSchema
from structgen.compilers.expr import Expr
from structgen.compilers.reasoning import AnswerReader, Markers, Reasoning
from structgen.compilers.schema.context import Keyword
from structgen.compilers.schema.documents import Documents
from structgen.compilers.schema.outline import Outline
from structgen.compilers.schema.source import EMPTY, Source
from structgen.compilers.token_bytes import TokenBytes
from structgen.compilers.tools.constraint import ToolCall, Tools
from structgen.compilers.tools.formats import Format
from structgen.compilers.tools.parts import usual
from structgen.compilers.tools.reader import ReplyReader

# Compiling.


def compile_program(constraint: Constraint, token_bytes: TokenBytes) -> Compiled:
    """The kernel's program for a constraint, and the keywords that `unsupported="relax"` left out."""
    return constraint._compile(token_bytes)


def keywords_of(constraint: Constraint) -> tuple[list[Keyword], list[Keyword]]:
    """The schema keywords that constrain, and those that only annotate."""
    return constraint._keywords()


def why_empty(constraint: Constraint) -> str:
    """The reason why a constraint allows no text."""
    return constraint._why_empty()


def choices_of(choice: Choice) -> tuple[str, ...]:
    return choice._strings


def outline_of(schema: JsonSchema) -> Outline:
    """What the schema says about the value at each path."""
    return Outline(schema._open())


def whitespace_of(schema: JsonSchema) -> str:
    return schema._whitespace


# Turning a text into a value.


def parse_value(constraint: Constraint, text: str, context: Any = None) -> Any:
    """The value of a finished text. The validators of a Python type run here, and get `context`."""
    return constraint._parse(text, context)


def plain_value(constraint: Constraint, text: str) -> Any:
    """The value of a finished text as JSON data, just as the model wrote it."""
    return constraint._plain_value(text)


def dumped_value(constraint: Constraint, value: Any, text: str) -> Any:
    """A parsed value as JSON data, with the changes that its validators made."""
    return constraint._dumped(value, text)


def violations(schema: JsonSchema, value: Any) -> list[Any] | None:
    """The errors that the `jsonschema` package finds in a value, or None if it can't tell."""
    return schema._violations(value)


def has_python_types(constraint: Constraint) -> bool:
    """Whether the constraint, or any part of it, was made from a Python type."""
    return bool(constraint._typed_parts())


def python_type(schema: JsonSchema) -> Any:
    """The Python type that a schema was made from. It is `Any` for a schema that was given as JSON."""
    return schema._type if schema._adapter else Any


def dump_documents(schema: JsonSchema) -> Documents:
    """The schema of what `dumped_value` gives. For a Python type, see `python_types.dumps`."""
    if not schema._adapter:
        return schema._open()
    # This import is late because Pydantic takes long to load.
    from structgen.compilers.python_types import dumps

    return Documents(Source(dumps.dump_schema(schema._adapter)), EMPTY)


def lost_fields(schema: JsonSchema) -> dict[str, str]:
    """The fields that `dumped_value` loses, each with the reason: "secret", "exclude" or "exclude_if"."""
    if not schema._adapter:
        return {}
    from structgen.compilers.python_types import losses

    return losses.lost_fields(schema._adapter)


# Showing a constraint to a model.


def described(constraint: JsonSchema | Tools) -> Any:
    """The schema, or the list of tool definitions, as a model should read it."""
    return constraint._described()


def with_format(constraint: Constraint, choose: Callable[[], str]) -> Constraint:
    """The constraint with tool calls in the format that `choose` names, unless the user chose one."""
    if isinstance(constraint, Reasoning):
        return constraint._changed(_parts=(with_format(constraint._answer, choose),))
    if isinstance(constraint, Tools) and not constraint._format_name:
        return constraint._changed(_format_name=choose())
    return constraint


def with_markers(reasoning: Reasoning, markers: Markers) -> Reasoning:
    """The constraint with a model's own markers, unless the user gave one."""
    if reasoning._has_own_markers:
        return reasoning
    end = markers.end
    if isinstance(reasoning._answer, Tools):
        # Such a reply says for itself whether a message of text or a call follows the thought.
        end = end.removesuffix(usual(reasoning._answer._format.text_opening))
    return reasoning._changed(_start=markers.start, _end=end, _has_own_markers=True)


def after_prompt(constraint: Reasoning, prompt_ending: str) -> Reasoning:
    """The constraint for a prompt that ends so. Some chat templates open the thought themselves."""
    if constraint._opened is not None or not constraint._start:
        return constraint
    return constraint._changed(_opened=prompt_ending.rstrip().endswith(constraint._start.rstrip()))


def with_optional_thought(reasoning: Reasoning) -> Reasoning:
    """The constraint for a model that may answer without a thought."""
    return reasoning._made_optional()


def with_stops(constraint: Tools | Text, stops: Iterable[str]) -> Constraint:
    """The constraint with free text that ends at the first of these texts, which it includes."""
    return constraint._changed(_stops=checked_stops(stops))


# Tool calls.


def call_format(tools: Tools) -> Format:
    return tools._format


def or_answer(tools: Tools, answer: Constraint) -> Tools:
    """The constraint for a reply that either calls tools or is the answer."""
    return tools._changed(_answer=answer)


def answer_beside(tools: Tools) -> Constraint | None:
    return tools._answer


def allows_free_text(tools: Tools) -> bool:
    return tools._choice == "auto"


def reply_reader(tools: Tools) -> ReplyReader:
    return tools._reader()


def written_arguments(call: ToolCall) -> str | None:
    """The arguments as JSON text, if a model wrote the call."""
    return call._written


# Reasoning.


def thought_of(reasoning: Reasoning, token_bytes: TokenBytes) -> Expr:
    """The expression of the thought alone, with its markers."""
    return reasoning._thought(token_bytes)


def optional_opening_of(reasoning: Reasoning, token_bytes: TokenBytes) -> Expr | None:
    """The expression of the thought's first marker, or None unless the thought is optional."""
    return reasoning._opening(token_bytes) if reasoning._is_optional else None


def thought_cap(reasoning: Reasoning) -> int | None:
    """The most tokens that the user allows the thought, or None for the default."""
    return reasoning._max_tokens


def split_thought(constraint: Constraint | None, text: str) -> tuple[str | None, str]:
    """The thought in a finished text, if the constraint has one, and the answer."""
    return constraint._split(text) if isinstance(constraint, Reasoning) else (None, text)


def answer_reader(constraint: Constraint | None) -> AnswerReader | None:
    """A reader that drops the thought from a stream, or None if the constraint has no thought."""
    return AnswerReader(constraint) if isinstance(constraint, Reasoning) else None
