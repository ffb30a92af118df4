"""Turns a prompt into tokens: chat templates, and showing a schema or tools to the model."""
