"""Summarizes abstracts as JSON, with an instruction that is a template over each row's fields.

Usage: python examples/summarization.py [MODEL]
"""

import json
import sys
from pathlib import Path

import structgen

data = Path(__file__).parent / "data"
schema = json.loads((data / "summary.schema.json").read_text())
model = structgen.load(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct")
instruction = "Summarize this abstract as JSON:\n{title}\n{text}"
for record in structgen.extract(
    model, data / "abstracts.jsonl", schema, instruction=instruction, max_tokens=60
):
    print(record.id, record.finish_reason, record.error or record.value["summary"])
