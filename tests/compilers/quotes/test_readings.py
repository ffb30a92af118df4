"""What the spans of a source read as. Babel's own formatting is the judge of the property tests."""

import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from generators import seeds

from structgen.compilers.quotes.source_text import SourceText

LOCALES = [
    "en_US",
    "en_GB",
    "en_IN",
    "de_DE",
    "de_CH",
    "fr_FR",
    "es_ES",
    "it_IT",
    "nl_NL",
    "pt_BR",
    "sv_SE",
    "ja_JP",
    "zh_CN",
]


def readings(kind, text, locale=None):
    """Each text that may be written, with its value as a string. A question mark follows an ambiguous one."""
    found = SourceText(text, locale).readings(kind)
    return {written: f"{own[0].value}{'?' * own[0].ambiguous}" for written, own in found.items()}


@pytest.mark.parametrize("seed", seeds(60))
def test_every_span_of_an_amount_that_babel_wrote_reads_as_that_amount(seed):
    rng = random.Random(seed)
    for locale in LOCALES:
        amount = Decimal(rng.choice([1, -1]) * rng.randrange(100, 10 ** rng.randint(3, 10))) / 100
        style = rng.choice(["standard", "accounting"])
        text = rng.choice(
            [
                format_decimal(amount, locale=locale),
                format_currency(amount, rng.choice(["USD", "EUR", "GBP"]), locale=locale, format_type=style),
            ]
        )
        found = SourceText(f"Total: {text}\nThanks", locale).readings("decimal")
        assert {own[0].value for own in found.values()} == {amount}, (locale, text)
        assert text in found, (locale, text)


@pytest.mark.parametrize("seed", seeds(30))
def test_a_date_that_babel_wrote_reads_as_that_date(seed):
    rng = random.Random(seed)
    for locale in [*LOCALES, "pl_PL", "ru_RU", "ko_KR", "hu_HU"]:
        day = date(1990, 1, 1) + timedelta(rng.randrange(20_000))
        text = format_date(day, rng.choice(["short", "medium", "long", "full"]), locale)
        assert set(readings("date", f"Date: {text}\nThanks", locale).values()) == {str(day)}, (locale, text)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("$1,234.50", {"$1,234.50": "1234.50", "1,234.50": "1234.50"}),
        ("1.234,50 €", {"1.234,50 €": "1234.50", "1.234,50": "1234.50"}),
        ("(180.00)", {"(180.00)": "-180.00", "180.00": "-180.00"}),
        ("$(180.00)", {"$(180.00)": "-180.00", "180.00": "-180.00"}),
        ("−5", {"−5": "-5", "5": "-5"}),
        ("5.10-", {"5.10-": "-5.10", "5.10": "-5.10"}),
        ("180,-", {"180,-": "180", "180": "180"}),
        ("five dollars ($5.00) each", {"$5.00": "5.00", "5.00": "5.00"}),
        ("thirty (30) days", {"(30)": "-30?", "30": "30?"}),
        ("12.00 CR", {"12.00": "12.00?"}),
        ("A4 10-20 INV-7 5kg", {"10": "10", "20": "20", "7": "7", "5": "5"}),
        ("03.02.2024 2024-03-04 1.2.3", {}),
        ("$1.2 million", {"$1.2 million": "1200000", "1.2 million": "1200000"}),
        ("1,5 Mio. Bürger", {"1,5 Mio": "1500000"}),
        ("5k users", {"5": "5?"}),
        ("3万元", {"3万": "30000", "3万元": "30000"}),
        ("1e-5 .5", {"1e-5": "0.00001", ".5": "0.5"}),
        ("2 100.00", {"2": "2", "100.00": "100.00", "2 100.00": "2100.00?"}),
        ("1 234,56", {"1 234,56": "1234.56", "1": "1?", "234,56": "234.56?"}),
        ("1.234", {"1.234": "1.234?"}),
        ("1,234", {"1,234": "1234?"}),
        ("1.234 and 2,5", {"1.234": "1234", "2,5": "2.5"}),
        ("1.234 and 2.5", {"1.234": "1.234", "2.5": "2.5"}),
        ("1.234 and 2.5 and 3,5", {"1.234": "1.234?", "2.5": "2.5", "3,5": "3.5"}),
        ("Fee 9.00, refund (9.00)", {"9.00": "9.00?", "(9.00)": "-9.00"}),
        ("１２ ٣٤", {"１２": "12", "٣٤": "34"}),
        ("9" * 5000, {}),
    ],
    ids=lambda text: str(text)[:20],
)
def test_amounts(text, wanted):
    assert readings("decimal", text) == wanted


@pytest.mark.parametrize(
    ("text", "written", "wanted"),
    [
        ("Sales tax (8.25%) $4.13", "8.25", "8.25"),
        ("USt (19,00 %) 38,00 €", "19,00", "19.00"),
        ("fünftausend Euro (5.000,00 €)", "5.000,00", "5000.00"),
        ("Age 54.2 (10.35)", "10.35", "-10.35?"),
        ("We enrolled 1,234 patients [3,4].", "1,234", "1234?"),
        ("Miete 1.500 € gemäß Ziffer 3.2", "1.500", "1500?"),
        ("Miete 1.500 € und 2,50 € gemäß Ziffer 3.2", "1.500", "1500"),
        ("Gas at $1.500 and $2.50", "1.500", "1.500"),
        ("Price: $20 T-shirt", "$20", "20"),
        ("MILK $3.49 T", "$3.49", "3.49"),
        ("$10 B&B", "$10", "10"),
        ("$5 M a year", "$5", "5?"),
        ("Cost 5€ 10m cable", "10", "10"),
        ("$1.2\nmillion", "$1.2 million", "1200000"),
        ("a $5-million deal", "$5-million", "5000000"),
        ("$5MM", "$5MM", "5000000"),
        ("5 Tsd. €", "5 Tsd. €", "5000"),
        ("₹2.5 crore", "2.5 crore", "25000000"),
        ("3 millones", "3 millones", "3000000"),
        ("100萬元", "100萬", "1000000"),
        ("$5 to $10 million", "$5", "5?"),
        ("3万5千元", "3万", "30000?"),
        ("3.2 × 10⁻⁵", "3.2", "3.2?"),
        ("180.00Cr", "180.00", "180.00?"),
        ("COUPON 1.00-F", "1.00", "1.00?"),
        ("180,00 €-", "180,00", "-180.00"),
        ("r = \u20100.45", "0.45", "-0.45"),
        ("<180.00>", "180.00", "180.00?"),
        ("23·4%", "23·4", "23.4"),
        ("1½ hours", "1", "1?"),
        ("12€50", "50", "50?"),
    ],
)
def test_an_amount_is_right_or_is_marked(text, written, wanted):
    assert readings("decimal", text)[written] == wanted


def test_a_locale_settles_what_is_ambiguous_but_not_what_is_clear():
    assert readings("decimal", "1.234 and 2.5", "de_DE") == {"1.234": "1234", "2.5": "2.5"}
    assert readings("date", "03/02/2024", "en_US") == {"03/02/2024": "2024-03-02"}
    assert readings("date", "03/02/2024", "en_GB") == {"03/02/2024": "2024-02-03"}
    assert readings("date", "25/02/2024", "en_US") == {"25/02/2024": "2024-02-25"}
    assert readings("decimal", "2 Billionen", "de_DE") == {"2 Billionen": "2000000000000"}


def test_an_integer_is_never_a_part_of_a_fraction():
    assert readings("integer", "3.5 and 1,200.00") == {"1,200.00": "1200"}
    assert readings("integer", "1.234") == {"1.234": "1234?"}
    assert readings("integer", "1.234", "en_US") == {}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("March 4, 2024", {"March 4, 2024": "2024-03-04"}),
        ("on the 4th of March 2024.", {"4th of March 2024": "2024-03-04"}),
        ("Mon, 4 Mar 2024", {"Mon, 4 Mar 2024": "2024-03-04", "4 Mar 2024": "2024-03-04"}),
        ("March\n4, 2024", {"March\n4, 2024": "2024-03-04", "March 4, 2024": "2024-03-04"}),
        ("4. März 2024", {"4. März 2024": "2024-03-04"}),
        ("04-MAR-24", {"04-MAR-24": "2024-03-04"}),
        ("5 March 10 people", {"5 March 10": "2010-03-05?"}),
        ("2024-03-04T10:00", {"2024-03-04": "2024-03-04"}),
        ("03.02.2024", {"03.02.2024": "2024-02-03?"}),
        ("03/02/2024", {"03/02/2024": "2024-03-02?"}),
        ("03/03/2024", {"03/03/2024": "2024-03-03"}),
        ("03/02/2024 25/02/2024", {"03/02/2024": "2024-02-03", "25/02/2024": "2024-02-25"}),
        ("03/04/2024, code 20-12-45", {"03/04/2024": "2024-03-04?", "20-12-45": "2045-12-20"}),
        ("24-03-15", {"24-03-15": "2015-03-24?"}),
        ("4 March\n1500 Main St", {"4 March\n1500": "1500-03-04?", "4 March 1500": "1500-03-04?"}),
        ("4. Mrz. 2024; 4 fevrier 2024", {"4. Mrz. 2024": "2024-03-04", "4 fevrier 2024": "2024-02-04"}),
        ("Mar 4 '24; 14 / 03 / 2024", {"Mar 4 '24": "2024-03-04", "14 / 03 / 2024": "2024-03-14"}),
        ("31/02/2024, March 2024, May 4, 10.1.2.2024, 5 apples 2024", {}),
    ],
)
def test_dates(text, wanted):
    assert readings("date", text) == wanted


@pytest.mark.parametrize(
    ("text", "value", "is_ambiguous"),
    [
        ("2024-03-04T10:00:00.5Z", datetime(2024, 3, 4, 10, 0, 0, 500_000, timezone.utc), False),
        ("4 Mar 2024 10:00:00 -0500", datetime(2024, 3, 4, 10, tzinfo=timezone(timedelta(hours=-5))), False),
        ("March 4, 2024 at 12:30 a.m.", datetime(2024, 3, 4, 0, 30), False),
        ("3 pm on March 4, 2024", datetime(2024, 3, 4, 15), False),
        ("14.3.2024 um 10 Uhr", datetime(2024, 3, 14, 10), False),
        ("2024-03-04 10:00-12:00", datetime(2024, 3, 4, 10), False),
        ("10:15 14/03/2024", datetime(2024, 3, 14, 10, 15), False),
        ("4 March 2024 at 3.30pm", datetime(2024, 3, 4, 15, 30), False),
        ("4 mars 2024 à 14h30", datetime(2024, 3, 4, 14, 30), False),
        ("2024年3月4日15时30分", datetime(2024, 3, 4, 15, 30), False),
        ("March 4, 2024 3:30-4:30 PM", datetime(2024, 3, 4, 3, 30), True),
        ("5:00 p.m. Eastern Time on March 4, 2024", datetime(2024, 3, 4, 17), True),
        ("March 4, 2024, 3:30 PM CST", datetime(2024, 3, 4, 15, 30), True),
    ],
)
def test_dates_with_a_time(text, value, is_ambiguous):
    assert set(readings("date-time", text).values()) == {f"{value}{'?' * is_ambiguous}"}


def test_no_time_is_made_up():
    assert readings("date-time", "2024-03-04, 5 apples and 2024-03-04 25:00") == {}


def test_an_amount_that_a_chunk_s_edge_cuts_is_not_in_that_chunk():
    assert SourceText("pay 5 or $1.2 million").part(0, 13).readings("decimal").keys() == {"5"}


def test_a_chunk_has_the_habits_and_the_offsets_of_its_document():
    [found] = SourceText("2,5 kg\fcost 1.234").part(7, 17).occurrences("decimal", "1.234")
    assert (found.value, found.ambiguous, found.start, found.end, found.page) == (1234, False, 12, 17, 2)
