"""Has vLLM's workers use its own torch code for `top_k` and `top_p` on a CPU.

Its Triton kernel for those fails in Triton's interpreter.
"""

import os

from vllm.v1.sample.ops import topk_topp_sampler

if os.environ.get("TRITON_INTERPRET") == "1":
    topk_topp_sampler.HAS_TRITON = False


class Extension:
    """vLLM asks for a class, which need have no methods."""
