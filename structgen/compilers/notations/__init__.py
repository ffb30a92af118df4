"""Writes a schema's values in the notations that models use for a tool's arguments, and reads them as JSON.

`literals` has the notations with brackets: JSON, Python's and Gemma's. `keywords` has the arguments of a
Python call, and `elements` those in the manner of XML. They share `base`, and their strings are in `texts`.
"""
