"""Finds the `generate` call that a logits processor is running in.

transformers tells a processor neither that a call has begun nor how long it may run. Both are in the
locals of `generate`, further up the stack.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, NamedTuple


class GenerateCall(NamedTuple):
    """What a processor needs to know about the outermost `generate` call."""

    # transformers copies the generation config for each call, so the copy tells one call from another.
    config: Any
    prompts: Any
    # It is true while an assistant model's own `generate` runs inside the call.
    is_draft: bool


def enclosing_call() -> GenerateCall | None:
    """The call, or None if the processor runs in a loop of the user's own."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if (
            frame.f_code.co_name == "generate"
            and frame.f_globals.get("__name__") == "transformers.generation.utils"
        ):
            frames.append(frame)
        frame = frame.f_back
    names = frames[-1].f_locals if frames else {}
    if "generation_config" not in names or "input_ids" not in names:
        return None
    return GenerateCall(names["generation_config"], names["input_ids"], len(frames) > 1)
