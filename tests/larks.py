"""Lark's parsers, as functions that say whether a text belongs to a grammar."""

from functools import partial

import lark


def _judge(text, **options):
    parser = lark.Lark(text, **options)

    def accepts(sample):
        try:
            parser.parse(sample)
        except lark.UnexpectedInput:
            return False
        return True

    return accepts


earley = partial(_judge, parser="earley", lexer="dynamic_complete", ambiguity="forest")
lalr = partial(_judge, parser="lalr")
