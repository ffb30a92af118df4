"""Writes an extraction's records as a table whose columns and types come from the schema alone.

- `cell_types` has the types, and `schema_types` finds the one for a schema. `extraction.layout` makes
  columns of it.
- `cells` reads a record's JSON data as those types.
- `to_csv`, `to_parquet` and `to_xlsx` each write one format. `extraction.writers` picks among them.
"""
