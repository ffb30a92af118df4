"""The entry points that vLLM and SGLang load in every process, once structgen is installed.

They stand outside `structgen`, which they import only when it is chosen. A host that fails to import a plugin
only logs that, and would go on with its own engine.
"""

from __future__ import annotations

import os
from typing import Any


def for_vllm() -> None:
    if os.environ.get("STRUCTGEN_VLLM", "").lower() not in ("", "0", "false"):
        from structgen.backends.vllm import engine

        engine.install()


def for_sglang() -> None:
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    def make_backend(*arguments: Any) -> Any:
        from structgen.backends.sglang import engine

        return engine.make_backend(*arguments)

    add_grammar_backend_choices(["structgen"])
    register_grammar_backend("structgen", make_backend)
