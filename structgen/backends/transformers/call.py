"""Finds the `generate` call that a logits processor is running in.

transformers tells a processor neither that a call has begun nor how long it may run. Both are in the
locals of `generate`, further up the stack.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, NamedTuple


class GenerateCall(NamedTuple):
    config: Any  # a copy that is made for each call, so it stands for the call
    prompts: Any
    is_draft: bool  # an assistant's own `generate` runs inside it


def enclosing_call() -> GenerateCall | None:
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
