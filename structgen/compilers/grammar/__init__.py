"""Compiles a grammar in Lark's syntax or in GBNF to an expression. `compiler` lists the stages."""
