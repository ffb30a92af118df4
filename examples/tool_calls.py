"""Lets a model call a Python function, and then answer with the function's result.

Usage: python examples/tool_calls.py [MODEL]
"""

import sys

import structgen


def multiply(a: int, b: int) -> int:
    """Multiplies two numbers."""
    return a * b


model = structgen.load(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct")
messages = [{"role": "user", "content": "What is 123 times 45?"}]
reply = model.generate(messages, structgen.Tools([multiply], "multiply"))
messages += [reply, *({"role": "tool", "content": multiply(**call.arguments)} for call in reply.calls)]
print(reply.calls, model.generate(messages, structgen.Regex(r"The result is -?[0-9]{1,9}\.")), sep="\n")
