"""The parts that `readers.open_rows` is made of.

`opening` gives a file's bytes, `file_rows` tells its format and hands it to that format's reader, and
`folders` does the same for many files. `legacy` keeps the rules of older logs.
"""
