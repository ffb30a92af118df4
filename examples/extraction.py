"""Reads support tickets from a CSV file, and extracts a typed record from each.

Usage: python examples/extraction.py [MODEL]
"""

import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

import structgen


class Ticket(BaseModel):
    product: Literal["lamp", "kettle", "chair"]
    order_number: int = Field(ge=1, le=99_999)
    wants: Literal["refund", "repair", "delivery"]


model = structgen.load(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct")
for record in structgen.extract(model, Path(__file__).parent / "data" / "tickets.csv", Ticket):
    print(record.id, record.error or repr(record.value))
