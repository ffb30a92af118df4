"""Reads a folder of PDF invoices into a table, and writes a page on which to check each value.

Usage: python examples/invoices.py [MODEL]

It needs the "documents" extra, and writes invoices.csv and invoices.html in the current folder.
"""

import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

import structgen
from structgen import Quote, Quoted


class Invoice(BaseModel):
    company: Quote
    invoice_date: Quoted[date]
    total: Quoted[Decimal]


folder = Path(__file__).parent / "data" / "invoices"
model = structgen.load(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct")
print(structgen.extract_to_file(model, folder, Invoice, "invoices.csv", confidence=True))
subprocess.run([sys.executable, "-m", "structgen", "review", "invoices.csv", "--input", folder], check=True)
