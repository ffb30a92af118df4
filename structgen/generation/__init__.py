"""Typed calls on any backend."""
