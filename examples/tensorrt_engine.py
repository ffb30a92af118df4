"""Generates a typed value with TensorRT-LLM running the model.

Usage: python examples/tensorrt_engine.py [MODEL]
"""

import datetime
import sys

import structgen

if __name__ == "__main__":  # The guard is needed because TensorRT-LLM's workers import this file.
    name = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = structgen.load(name, backend="tensorrt-llm", max_seq_len=512)
    print(repr(model.generate("The moon landing was on 20 July 1969. When was it?", datetime.date)))
