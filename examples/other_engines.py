"""Runs one constrained call with each of three mask engines, to compare their answers.

Usage: python examples/other_engines.py [MODEL]
"""

import sys

import structgen

model = structgen.load(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct")
for engine in ("structgen", "outlines-core", "lm-format-enforcer"):
    guide = structgen.compile(structgen.Regex("[A-Z][a-z]{2,12}"), model.vocabulary, engine=engine)
    print(engine, model.generate("What is the capital of France? Answer in one word.", guide))
