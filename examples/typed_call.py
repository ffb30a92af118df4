"""Extracts a typed value from a sentence.

Usage: python examples/typed_call.py [MODEL]
"""

import sys

from pydantic import BaseModel, Field

import structgen


class Person(BaseModel):
    name: str
    birth_year: int = Field(ge=1000, le=2100)
    birth_city: str


model = structgen.load(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct")
person = model.generate("Ada Lovelace was born in London in 1815. Who is described?", Person)
print(repr(person))
