"""Calls to tools: what a tool is, how a model writes a call, and the constraint on both."""
