"""Seeded invoices in American, British and German spelling, with their dates and totals.

Each has several amounts and dates, so that a model has to point at the right ones. One in eight is a credit
note, whose total is negative.
"""

import random
from datetime import date, timedelta
from decimal import Decimal

from babel.dates import format_date
from babel.numbers import format_decimal

_SELLERS = ["Norvik Steel", "Bluefin Labs", "Harbor Foods", "Quillon", "Tessa Logistics", "Alder Print"]
_ENGLISH_ITEMS = ["Desk lamps", "Consulting", "Freight", "Office chairs", "Maintenance", "Printer paper"]
_GERMAN_ITEMS = ["Schreibtischlampen", "Beratung", "Fracht", "Bürostühle", "Wartung", "Druckerpapier"]
_ENGLISH = {
    "title": ["Invoice", "Credit note"],
    "date": ["Date", "Invoice date", "Issued"],
    "due": ["Due date", "Payment due"],
    "subtotal": ["Subtotal", "Net amount"],
    "total": ["Total", "Total due", "Amount due"],
    "items": _ENGLISH_ITEMS,
}
# Each locale has its words, its formats of dates and amounts, its negative amounts, and its tax.
_STYLES = {
    "en_US": (
        _ENGLISH,
        ["MMMM d, y", "MMM d, y", "MM/dd/y"],
        ["${}", "USD {}", "{}"],
        "({})",
        ("Sales tax", 8),
    ),
    "en_GB": (_ENGLISH, ["d MMMM y", "dd-MMM-y", "dd/MM/y"], ["£{}", "GBP {}"], "-{}", ("VAT", 20)),
    "de_DE": (
        {
            "title": ["Rechnung", "Gutschrift"],
            "date": ["Datum", "Rechnungsdatum"],
            "due": ["Fällig am", "Zahlbar bis"],
            "subtotal": ["Zwischensumme", "Nettobetrag"],
            "total": ["Gesamtbetrag", "Rechnungsbetrag", "Gesamt"],
            "items": _GERMAN_ITEMS,
        },
        ["d. MMMM y", "dd.MM.y"],
        ["{} €", "{} EUR"],
        "-{}",
        ("MwSt.", 19),
    ),
}


def _invoice(rng, locale):
    words, date_formats, money_formats, negative, (tax_name, tax_rate) = _STYLES[locale]
    date_format, money_format = rng.choice(date_formats), rng.choice(money_formats)
    is_credit = rng.random() < 1 / 8

    def money(amount):
        text = money_format.format(format_decimal(amount, "#,##0.00", locale))
        return negative.format(text) if is_credit else text

    issued = date(2023, 1, 1) + timedelta(rng.randrange(900))
    due = issued + timedelta(rng.choice([14, 30, 45]))
    items = {
        name: Decimal(rng.randrange(900, 250_000)) / 100
        for name in rng.sample(words["items"], rng.randint(1, 3))
    }
    subtotal = sum(items.values())
    tax = round(subtotal * tax_rate / 100, 2)
    lines = [
        rng.choice(_SELLERS),
        f"{words['title'][is_credit]} {rng.randrange(1000, 9999)}",
        f"{rng.choice(words['date'])}: {format_date(issued, date_format, locale)}",
        f"{rng.choice(words['due'])}: {format_date(due, date_format, locale)}",
        *(f"{name}  {money(amount)}" for name, amount in items.items()),
        f"{rng.choice(words['subtotal'])}: {money(subtotal)}",
        f"{tax_name} {tax_rate}%: {money(tax)}",
        f"{rng.choice(words['total'])}: {money(subtotal + tax)}",
    ]
    total = -(subtotal + tax) if is_credit else subtotal + tax
    return {"text": "\n".join(lines), "locale": locale, "expected": {"invoice_date": issued, "total": total}}


def rows(count, seed):
    rng = random.Random(seed)
    return [_invoice(rng, list(_STYLES)[number % len(_STYLES)]) for number in range(count)]
