"""Regexes, JSON Schemas and Python types, compiled to the kernel's one expression algebra."""
