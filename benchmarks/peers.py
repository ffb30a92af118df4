"""Gives structgen and the other mask engines (its "peers") the same interface, for the benchmarks.

Each `for_...` function prepares the vocabulary, and returns a function `compile_schema`:

- `compile_schema(schema)` compiles a schema, and returns a function `begin`.
- `begin()` starts a sequence, and returns the functions `(fill, advance)`.
- `fill()` writes the next mask to `MASK`, and `advance(token)` takes a token.
"""

import functools
import json

import numpy as np
from cases import END, SIZE, llama3, new_vocabulary, token_texts

import structgen

MASK = np.zeros(SIZE // 32, np.int32)


def for_structgen(budget=None, **options):
    """Prepares structgen. `budget` maps the text length that `begin` is given to a `max_tokens`."""
    vocabulary = new_vocabulary()

    def compile_schema(schema):
        guide = structgen.compile(structgen.JsonSchema(schema, **options), vocabulary)

        def begin(length=0):
            matcher = guide.matcher(budget(length) if budget else None)
            return lambda: matcher.fill_mask(MASK), matcher.advance

        return begin

    return compile_schema


def for_llguidance():
    import llguidance
    from llguidance.tiktoken import lltokenizer_from_encoding

    tokenizer = lltokenizer_from_encoding(llama3(), n_vocab=SIZE, eos_token=END)
    address = MASK.ctypes.data

    def compile_schema(schema):
        first = llguidance.LLMatcher(
            tokenizer, llguidance.grammar_from("json_schema", json.dumps(schema)), log_level=0
        )
        if first.is_error():
            raise ValueError(first.get_error())

        def begin():
            matcher = first.deep_copy()
            return lambda: matcher.unsafe_compute_mask_ptr(address, MASK.nbytes), matcher.consume_token

        return begin

    return compile_schema


def for_glrmask():
    from glrmask import Expr, Grammar, TokenSet, Vocab

    vocabulary = Vocab.from_id_to_bytes(dict(enumerate(token_texts())))

    def compile_schema(schema):
        whole = Expr.sequence(Grammar.from_json_schema(json.dumps(schema)), TokenSet([END]))
        constraint = Grammar.from_expr(whole).compile(vocabulary)

        def begin():
            state = constraint.start()
            return lambda: state.fill_mask(MASK), state.commit_token

        return begin

    return compile_schema


def for_xgrammar(dynamic=False, reads_tags=False):
    """Prepares XGrammar. With `dynamic`, it computes each part of a mask when an output first needs it.

    With `reads_tags`, it compiles structural tags in the place of schemas.
    """
    import torch
    import xgrammar

    torch.set_num_threads(1)
    tokens = xgrammar.TokenizerInfo(token_texts() + [b""] * (SIZE - len(token_texts())), stop_token_ids=[END])
    compiler = xgrammar.GrammarCompiler(tokens, max_threads=1, enable_dynamic_compilation=dynamic)
    rows = torch.from_numpy(MASK)[None]

    def compile_schema(schema):
        if reads_tags:
            grammar = compiler.compile_structural_tag(json.dumps(schema))
        else:
            grammar = compiler.compile_json_schema(json.dumps(schema), strict_mode=False)

        def begin():
            matcher = xgrammar.GrammarMatcher(grammar)
            return lambda: matcher.fill_next_token_bitmask(rows), matcher.accept_token

        return begin

    return compile_schema


def for_outlines_core():
    import outlines_core

    vocabulary = outlines_core.Vocabulary(END, {text: [token] for token, text in enumerate(token_texts())})
    address = MASK.ctypes.data

    def compile_schema(schema):
        index = outlines_core.Index(
            outlines_core.json_schema.build_regex_from_schema(json.dumps(schema)), vocabulary
        )

        def begin():
            guide = outlines_core.Guide(index)
            return lambda: guide.write_mask_into(address, len(MASK), 4), lambda token: guide.advance(
                token, False
            )

        return begin

    return compile_schema


def for_lm_format_enforcer():
    from lmformatenforcer import JsonSchemaParser, TokenEnforcer, TokenEnforcerTokenizerData

    texts = [
        (token, text.decode(errors="replace"), text[:1] == b" ") for token, text in enumerate(token_texts())
    ]
    data = TokenEnforcerTokenizerData(
        texts, lambda ids: llama3().decode(ids).rstrip("\ufffd"), END, True, SIZE
    )

    def compile_schema(schema):
        enforcer = TokenEnforcer(data, JsonSchemaParser(schema))

        def begin():
            tokens = [0]  # The enforcer treats the first sequence that it sees as the prompt.
            return lambda: np.copyto(MASK, enforcer.get_allowed_tokens(tokens).allowed_tokens), tokens.append

        return begin

    return compile_schema


ENGINES = {
    "structgen": for_structgen,
    "llguidance": for_llguidance,
    "GLRMask": for_glrmask,
    "XGrammar": for_xgrammar,
    "XGrammar-dynamic": functools.partial(for_xgrammar, dynamic=True),
    "outlines-core": for_outlines_core,
    "lm-format-enforcer": for_lm_format_enforcer,
}
