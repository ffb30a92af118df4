"""Quotes: strings that stand in a source text, and numbers and dates that are read from such strings.

- `values` has `Quote` and `Quoted`, which users hold, and `core_schemas` makes them Pydantic types.
- `source_text` finds quotes in one source. It uses `boundaries` for words, and `typed_spans` for the spans
  that read as one of the `kinds`. Those come from `amounts` (with `numerals` and `affixes`), `dates` and
  `times`, with the facts in `locales`.
- `places` lists the quotes of a value, as records have them. `listed_source` stands in for a source.

`schema/grounding.py` puts the quotes into a finished answer, and `python_types/quotes.py` hands them to
Pydantic.
"""
