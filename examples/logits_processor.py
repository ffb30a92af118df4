"""Constrains transformers' own `generate` to a regex, with a logits processor.

Usage: python examples/logits_processor.py [MODEL]
"""

import sys

from transformers import AutoModelForCausalLM, AutoTokenizer

import structgen

name = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)

vocabulary = structgen.Vocabulary.from_tokenizer(tokenizer)
guide = structgen.compile(structgen.Regex(r"(?:[0-9]{1,3}\.){3}[0-9]{1,3}"), vocabulary)
processor = structgen.TransformersLogitsProcessor(guide)

inputs = tokenizer("The loopback address is ", return_tensors="pt")
output = model.generate(**inputs, logits_processor=[processor], num_beams=2, max_new_tokens=20)
print(vocabulary.decode(output[0, inputs["input_ids"].shape[1] :]))
