"""Extraction pipelines: rows in, records out, and how good they are."""
