"""What the layers above may ask of a constraint.

Users hold constraints, so each public name on one is a promise for good. Their methods are therefore
private, and other packages call these functions instead.
"""

from __future__ import annotations

from typing import Any

from structgen.compilers.base import Compiled, Constraint, TokenBytes
from structgen.compilers.constraints import Choice, JsonSchema
from structgen.compilers.expr import Expr
from structgen.compilers.reasoning import AnswerReader, Reasoning
from structgen.compilers.schema.context import Keyword
from structgen.compilers.schema.documents import Documents
from structgen.compilers.schema.outline import Outline
from structgen.compilers.schema.source import EMPTY, Source
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.formats import Format, format_for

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


def for_chat_template(constraint: Constraint, chat_template: str) -> Constraint:
    """The constraint with tool calls in the template's own format, unless the user chose a format."""
    if isinstance(constraint, Reasoning):
        return constraint._with(for_chat_template(constraint._answer, chat_template), constraint._opened)
    if isinstance(constraint, Tools):
        return constraint._with_default_format(format_for(chat_template))
    return constraint


def after_prompt(constraint: Reasoning, prompt_ending: str) -> Reasoning:
    """The constraint for a prompt that ends so. Some chat templates open the thought themselves."""
    if constraint._opened is not None or not constraint._start:
        return constraint
    return constraint._with(constraint._answer, prompt_ending.rstrip().endswith(constraint._start))


# Tool calls.


def call_format(tools: Tools) -> Format:
    return tools._format


def split_calls(tools: Tools, text: str) -> tuple[str, list[tuple[str, str]]]:
    """The free text of a finished reply, and each call's name with the text of its arguments."""
    return tools._pieces(text)


# Reasoning.


def thought_of(reasoning: Reasoning, token_bytes: TokenBytes) -> Expr:
    """The expression of the thought alone, with its markers."""
    return reasoning._thought(token_bytes)


def thought_cap(reasoning: Reasoning) -> int | None:
    """The most tokens that the user allows the thought, or None for the default."""
    return reasoning._max_tokens


def split_thought(constraint: Constraint | None, text: str) -> tuple[str | None, str]:
    """The thought in a finished text, if the constraint has one, and the answer."""
    return constraint._split(text) if isinstance(constraint, Reasoning) else (None, text)


def answer_reader(constraint: Constraint | None) -> AnswerReader | None:
    """A reader that drops the thought from a stream, or None if the constraint has no thought."""
    return AnswerReader(constraint) if isinstance(constraint, Reasoning) else None
