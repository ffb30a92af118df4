"""Thin adapters to the hosts that run models. Each imports its host only when it is used.

`table.py` lists them.
"""
