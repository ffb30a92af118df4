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
(call,) = model.generate(messages, structgen.Tools([multiply], "multiply")).calls
messages += [
    {"role": "assistant", "tool_calls": [{"function": {"name": call.name, "arguments": call.arguments}}]},
    {"role": "tool", "content": str(multiply(**call.arguments))},
]
print(call, model.generate(messages, structgen.Regex(r"The result is -?[0-9]{1,9}\.")), sep="\n")
