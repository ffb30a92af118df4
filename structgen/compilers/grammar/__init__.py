"""Lark and GBNF grammars: read, checked, rid of left recursion, and made an expression."""
