"""Seeded short texts in which each fact is there or not by chance, with the values that they state."""

import random


def _schema(kinds, nullable):
    properties = {name: {"type": [kind, "null"] if nullable else kind} for name, kind in kinds.items()}
    required = list(kinds) if nullable else []
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


_NAMES = ["Mara Lindt", "Tom Okafor", "Yuki Sato", "Ines Duarte", "Raj Menon", "Olga Petrenko", "Sam Reyes"]
_COMPANIES = ["Norvik Steel", "Bluefin Labs", "Harbor Foods", "Quillon", "Tessa Logistics"]
_CITIES = ["Leeds", "Porto", "Osaka", "Denver", "Tartu", "Nairobi"]
_PRODUCTS = ["desk lamp", "rain jacket", "coffee grinder", "garden hose", "office chair"]
_OFF_TOPIC = [
    "It rained all afternoon, and the river rose a little.",
    "Whisk the eggs, then fold in the flour.",
    "Thanks for your message. I will look at it soon.",
    "The moon has no atmosphere to speak of.",
]

# Each field has its possible values, and the sentences that state one. The first field is always there.
_KINDS = [
    (
        {"name": "string", "age": "integer", "employer": "string", "city": "string", "email": "string"},
        {
            "name": (_NAMES, ["{} joined the call today.", "We met {} at the fair."]),
            "age": (range(21, 68), ["The guest is {} years old.", "The guest just turned {}."]),
            "employer": (_COMPANIES, ["The guest works at {}.", "The guest has a job with {}."]),
            "city": (_CITIES, ["Home is in {}.", "The guest lives in {}."]),
            "email": (["kit7@example.org", "desk@example.net"], ["Write to {} for more."]),
        },
    ),
    (
        {
            "product": "string",
            "quantity": "integer",
            "price": "number",
            "color": "string",
            "customer": "string",
        },
        {
            "product": (_PRODUCTS, ["The order is for the {}.", "Please send the {}."]),
            "quantity": (range(2, 40), ["We need {} of them.", "The quantity is {}."]),
            "price": ([7.5, 19.99, 42, 130.25], ["Each costs ${}.", "The price is {} euros."]),
            "color": (["green", "black", "orange"], ["It should be {}.", "We chose the {} one."]),
            "customer": (_NAMES, ["It was ordered by {}.", "The buyer is {}."]),
        },
    ),
]


def rows(count, seed, nullable=True):
    """Rows with a "text", a "schema" and an "expected" value. Every fifth text is about something else.

    A fact that is absent is null or, unless `nullable`, a key that may be left out.
    """
    rng = random.Random(seed)
    for number in range(count):
        kinds, fields = _KINDS[number % len(_KINDS)]
        expected, sentences = dict.fromkeys(fields), []
        for place, (name, (values, forms)) in enumerate(fields.items()):
            if number % 5 != 4 and (place == 0 or rng.random() < 0.55):
                expected[name] = rng.choice(values)
                sentences.append(rng.choice(forms).format(expected[name]))
        first, *others = sentences or [rng.choice(_OFF_TOPIC)]
        rng.shuffle(others)
        yield {"text": " ".join([first, *others]), "schema": _schema(kinds, nullable), "expected": expected}
