"""Generates a batch of typed values with vLLM running the model.

Usage: python examples/vllm_engine.py [MODEL]
"""

import sys
from typing import Literal

from pydantic import BaseModel

import structgen


class Review(BaseModel):
    mood: Literal["pleased", "annoyed"]
    would_return: bool


if __name__ == "__main__":  # The guard is needed because vLLM's workers import this file.
    name = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = structgen.load(name, backend="vllm", max_model_len=512)
    print(model.batch(["The soup was superb.", "We waited for two hours."], Review, max_tokens=40))
