"""Makes the constraints that an HTTP request asks for: one for the answer, and one for tool calls.

A constraint is made only from the data in the body. A client can never name a file, a module or a URL.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from structgen.compilers.base import Constraint
from structgen.compilers.constraints import Choice, Dialect, JsonSchema, Regex
from structgen.compilers.grammar.constraint import Grammar
from structgen.compilers.structural_tags.constraint import StructuralTag
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.definitions import SchemaOptions, read_tools
from structgen.errors import StructgenError
from structgen.server.bodies import Body, ChatBody
from structgen.server.refusals import RefusalError, refusal_for

_ANY_OBJECT = {"type": "object"}


class Outputs(NamedTuple):
    """What a reply may be. If it has both an answer and tools, the model either calls tools or answers.

    `answer_param` names the parameter that the answer's constraint came from, for error messages.
    """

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
        case {"type": "structural_tag"}:
            return StructuralTag(given)
    raise RefusalError(
        'its type is "text", "json_object", "structural_tag", or "json_schema" with '
        '{"json_schema": {"schema": ...}}'
    )


def _from_structured_outputs(given: dict[str, Any], dialect: Dialect | None) -> Constraint:
    chosen = [(kind, value) for kind, value in given.items() if value is not None and value is not False]
    match chosen:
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
        case [("structural_tag", tag)]:
            return StructuralTag(tag)
    raise RefusalError(
        f"it takes one of json, json_object, regex, choice, grammar and structural_tag, not {[*given]!r:.100}"
    )


def _tools(body: ChatBody, has_answer: bool, dialect: Dialect | None) -> Tools | None:
    """The constraint on tool calls, or None if the model may call no tool."""
    tools, parallel = body.tools or [], body.parallel_tool_calls
    match body.tool_choice:
        case "none":
            return None
        case "auto" if not tools:
            return None
        case "auto" | "required" as mode:
            pass
        case {"type": "function"} as chosen:
            # The tool is given alone, and not chosen by its name, because that name may be "auto".
            tools, mode, parallel = _named(tools, [chosen], dialect), "required", False
        case {
            "type": "allowed_tools",
            "allowed_tools": {"mode": "auto" | "required" as mode, "tools": [*chosen]},
        }:
            tools = _named(tools, chosen, dialect)
        case _:
            raise RefusalError('it is "none", "auto", "required", a function or allowed_tools', "tool_choice")
    # With "auto", the tools would also allow free text, but an answer has its own constraint.
    return Tools(tools, "required" if has_answer else mode, parallel=parallel, dialect=dialect)


def _named(tools: list[dict[str, Any]], chosen: Any, dialect: Dialect | None) -> list[dict[str, Any]]:
    """The tools that a tool choice names, each as `{"function": {"name": ...}}` or as `{"name": ...}`."""
    options = SchemaOptions(dialect=dialect)
    by_name = {tool.name: given for given in tools for tool in read_tools([given], options)}
    found = {}
    for item in chosen:
        match item:
            case {"function": {"name": str() as name}} | {"name": str() as name} if name in by_name:
                found[name] = by_name[name]
            case _:
                raise RefusalError(f"there is no tool {item!r:.100}", "tool_choice")
    return list(found.values())


def _must_call_a_tool(choice: Any) -> bool:
    match choice:
        case "auto" | "none" | {"allowed_tools": {"mode": "auto"}}:
            return False
    return True


def outputs_of(body: Body, dialect: Dialect | None) -> Outputs:
    """The constraints of a body. A refusal names the parameter that is at fault."""
    answer, answer_param = None, None
    # `param` is the parameter that is being read, which an error is blamed on.
    param = "response_format"
    try:
        if body.response_format is not None:
            answer = _from_response_format(body.response_format, dialect)
            answer_param = param
        if body.structured_outputs is not None:
            param = "structured_outputs"
            if answer:
                raise RefusalError("give it or response_format, not both")
            answer = _from_structured_outputs(body.structured_outputs, dialect)
            answer_param = param
        if not isinstance(body, ChatBody):
            return Outputs(answer, answer_param, None)
        param = "tools"
        tools = _tools(body, answer is not None, dialect)
        return Outputs(None if _must_call_a_tool(body.tool_choice) else answer, answer_param, tools)
    except StructgenError as error:
        raise refusal_for(error, param) from None
    except RefusalError as error:
        raise RefusalError(f"{error.param or param}: {error}", error.param or param) from None
