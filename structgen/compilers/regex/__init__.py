"""Compiles a regular expression to one of the kernel's expressions.

`parser` reads a pattern into a syntax `tree`, and takes the meaning of character classes from `classes`.
`lowering` turns the tree into an expression, with the help of `lookaround` for the harder lookarounds.
`rehearsal` refuses a combination of patterns that would be too costly to follow.
"""
