"""The constraint that a request asks for. Only data becomes one: no file, module or URL is ever named."""

from __future__ import annotations

from typing import Any, NamedTuple

from structgen.compilers.base import Constraint
from structgen.compilers.constraints import Choice, Dialect, JsonSchema, Regex
from structgen.compilers.grammar.constraint import Grammar
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.definitions import read_tool
from structgen.errors import StructgenError
from structgen.server.bodies import Body, ChatBody
from structgen.server.refusals import RefusalError, refusal_for

_ANY_OBJECT = {"type": "object"}


class Outputs(NamedTuple):
    """With both, the model either calls tools or answers."""

    answer: Constraint | None
    answer_param: str | None
    tools: Tools | None


def _schema(schema: Any, dialect: Dialect | None) -> JsonSchema:
    if not isinstance(schema, dict | bool | str):
        raise RefusalError("the schema is missing, or is not an object")
    return JsonSchema(schema, dialect=dialect)


def _from_response_format(given: dict[str, Any], dialect: Dialect | None) -> Constraint | None:
    match given:
        case {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return JsonSchema(_ANY_OBJECT)
        case {"type": "json_schema", "json_schema": dict() as named}:
            return _schema(named.get("schema"), dialect)
    raise RefusalError(
        'its type is "text", "json_object", or "json_schema" with {"json_schema": {"schema": ...}}'
    )


def _from_structured_outputs(given: dict[str, Any], dialect: Dialect | None) -> Constraint:
    match [pair for pair in given.items() if pair[1] is not None and pair[1] is not False]:
        case [("json", schema)]:
            return _schema(schema, dialect)
        case [("json_object", True)]:
            return JsonSchema(_ANY_OBJECT)
        case [("regex", pattern)]:
            return Regex(pattern)
        case [("choice", list() as strings)]:
            return Choice(strings)
        case [("grammar", text)]:
            return Grammar(text)
    raise RefusalError(f"it takes one of json, json_object, regex, choice and grammar, not {[*given]!r:.100}")


def _tools(body: ChatBody, form: Any, has_answer: bool, dialect: Dialect | None) -> Tools | None:
    match body.tool_choice:
        case "none":
            return None
        case "auto" if not body.tools:
            return None
        case "auto" | "required" as choice:
            tools, choice = body.tools or [], "required" if has_answer else choice
        case {"type": "function", "function": {"name": str() as name}}:
            # Alone, so that a tool may be named "auto".
            tools = [tool for tool in body.tools or () if read_tool(tool, dialect).name == name]
            if not tools:
                raise RefusalError(f"there is no tool {name!r:.60}", "tool_choice")
            return Tools(tools, "required", parallel=False, format=form, dialect=dialect)
        case _:
            raise RefusalError('it is "none", "auto", "required" or a function by name', "tool_choice")
    return Tools(tools, choice, parallel=body.parallel_tool_calls, format=form, dialect=dialect)


def outputs_of(body: Body, tool_format: str, dialect: Dialect | None) -> Outputs:
    answer, answer_param, param = None, None, "response_format"
    try:
        if body.response_format is not None:
            answer, answer_param = _from_response_format(body.response_format, dialect), param
        if body.structured_outputs is not None:
            param = "structured_outputs"
            if answer:
                raise RefusalError("give it or response_format, not both")
            answer, answer_param = _from_structured_outputs(body.structured_outputs, dialect), param
        param = "tools"
        if not isinstance(body, ChatBody):
            return Outputs(answer, answer_param, None)
        tools = _tools(body, tool_format, answer is not None, dialect)
        return Outputs(answer if body.tool_choice in ("auto", "none") else None, answer_param, tools)
    except StructgenError as error:
        raise refusal_for(error, param) from None
    except RefusalError as error:
        raise RefusalError(f"{error.param or param}: {error}", error.param or param) from None
