"""Reads the bytes of every token out of a tokenizer, without importing a library that is not in use."""

from __future__ import annotations

import ctypes
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from structgen.errors import ModelError

_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_SPACE_MARK = "\u2581"
_TIKTOKEN_ENDS = ("<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|return|>")


class Tokens(NamedTuple):
    """What a tokenizer says about its tokens. `names` has the ids of the special ones."""

    texts: list[bytes | None]
    end_ids: list[int]
    names: dict[str, int]
    drops_leading_space: bool = False


def read_tokenizer(tokenizer: Any) -> Tokens:
    """Recognizes each library's tokenizer by its methods."""
    if hasattr(tokenizer, "backend_tokenizer"):
        # A fast tokenizer of transformers wraps one of the tokenizers library.
        tokens = _from_tokenizers(tokenizer.backend_tokenizer)
        return _with_transformers_specials(tokens, tokenizer)
    if hasattr(tokenizer, "get_added_tokens_decoder"):
        return _from_tokenizers(tokenizer)
    if hasattr(tokenizer, "decode_single_token_bytes"):
        return _from_tiktoken(tokenizer)
    if hasattr(tokenizer, "is_control") and hasattr(tokenizer, "id_to_piece"):
        return _from_sentencepiece(tokenizer)
    if hasattr(tokenizer, "id_to_byte_piece"):
        # This is mistral-common's Tekken tokenizer.
        first = tokenizer.num_special_tokens
        texts = [tokenizer.id_to_byte_piece(token) for token in range(first, tokenizer.n_words)]
        names = {tokenizer.id_to_piece(token): token for token in range(first)}
        return Tokens([None] * first + texts, [tokenizer.eos_id], names)
    if hasattr(tokenizer, "token_eos") and hasattr(tokenizer, "n_vocab"):
        return _from_llama_cpp(tokenizer)
    # mistral-common, Kimi's tokenizer, and transformers or vLLM over those, wrap one of the above.
    for name in ("instruct_tokenizer", "tokenizer", "_model", "model"):
        if (inner := getattr(tokenizer, name, None)) is not None:
            return read_tokenizer(inner)
    raise ModelError(
        f"can't read tokens from a {type(tokenizer).__name__}.\n"
        "Pass a fast tokenizer of transformers, or one of tokenizers, tiktoken, sentencepiece, "
        "mistral-common or llama-cpp-python, or call Vocabulary(token_bytes, eos_token_ids)."
    )


def _with_transformers_specials(tokens: Tokens, tokenizer: Any) -> Tokens:
    for token in tokenizer.all_special_ids:
        if token is not None and token < len(tokens.texts):
            tokens.texts[token] = None
            tokens.names[tokenizer.convert_ids_to_tokens(token)] = token
    return tokens._replace(end_ids=[] if tokenizer.eos_token_id is None else [tokenizer.eos_token_id])


def _from_tiktoken(encoding: Any) -> Tokens:
    special = {name: encoding.encode_single_token(name) for name in encoding.special_tokens_set}
    texts: list[bytes | None] = [None] * encoding.n_vocab
    for text in encoding.token_byte_values():
        texts[encoding.encode_single_token(text)] = text
    return Tokens(texts, [special[name] for name in _TIKTOKEN_ENDS if name in special], special)


def _from_sentencepiece(model: Any) -> Tokens:
    texts: list[bytes | None] = []
    for token in range(model.get_piece_size()):
        piece = model.id_to_piece(token)
        if model.is_control(token) or model.is_unknown(token) or model.is_unused(token):
            texts.append(None)
        else:
            texts.append(
                _byte_piece(piece) if model.is_byte(token) else piece.replace(_SPACE_MARK, " ").encode()
            )
    spaced = next(
        (t for t, text in enumerate(texts) if text and text[:1] == b" " and text[1:].isalpha()), None
    )
    drops = spaced is not None and not model.decode([spaced]).startswith(" ")
    if drops:
        # This library keeps a first space that is written as a byte. "▁" can write every space, so the
        # byte token is left out.
        texts = [None if text == b" " and model.is_byte(t) else text for t, text in enumerate(texts)]
    names = {model.id_to_piece(token): token for token in range(len(texts)) if model.is_control(token)}
    return Tokens(texts, [model.eos_id()] if model.eos_id() >= 0 else [], names, drops)


def _from_llama_cpp(llama: Any) -> Tokens:
    """Reads a `llama_cpp.Llama`. Its own `detokenize` cuts a token off after 32 bytes."""
    import llama_cpp

    vocabulary, buffer = llama_cpp.llama_model_get_vocab(llama.model), ctypes.create_string_buffer(1 << 16)
    texts: list[bytes | None] = []
    names, tokens = {}, range(llama.n_vocab())
    unusable = llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN | llama_cpp.LLAMA_TOKEN_ATTR_UNUSED
    for token in tokens:
        piece = ctypes.string_at(
            buffer, llama_cpp.llama_token_to_piece(vocabulary, token, buffer, len(buffer), 0, True)
        )
        kind = llama_cpp.llama_vocab_get_attr(vocabulary, token)
        if kind & llama_cpp.LLAMA_TOKEN_ATTR_CONTROL:
            names[piece.decode(errors="replace")] = token
        texts.append(None if kind & (llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | unusable) else piece)
    ends = [token for token in tokens if llama_cpp.llama_vocab_is_eog(vocabulary, token)]
    ends.sort(key=lambda token: token != llama.token_eos())
    adds_space = texts[llama.tokenize(b"a", add_bos=False)[0]] in (b" ", b" a")
    return Tokens(texts, ends, names, adds_space)


def _byte_piece(piece: str) -> bytes | None:
    found = _BYTE_PIECE.fullmatch(piece)
    return bytes.fromhex(found[1]) if found else None


def _byte_level_reader() -> Callable[[str], bytes]:
    """GPT-2's alphabet: visible Latin-1 stands for itself, and the other bytes follow from U+0100."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = sorted(set(range(256)) - set(visible))
    table = {0x100 + place: byte for place, byte in enumerate(hidden)} | dict.fromkeys(hidden, 0xFFFD)

    def read(piece: str) -> bytes:
        try:
            return piece.translate(table).encode("latin-1")
        except UnicodeEncodeError:
            # An added token is stored as it is, outside that alphabet.
            return piece.encode()

    return read


def _from_tokenizers(tokenizer: Any) -> Tokens:
    """Follows the tokenizer's decoder, which is what turns tokens into the text that users see."""
    decoder = json.loads(tokenizer.decoder.__getstate__()) if tokenizer.decoder else {"type": "missing"}
    replacements: list[tuple[str, str]] = []
    read: Callable[[str], bytes] = str.encode
    drops = False
    for step in decoder.get("decoders", [decoder]):
        match step:
            case {"type": "ByteLevel"}:
                read = _byte_level_reader()
            case {"type": "ByteFallback"}:
                read = lambda piece: _byte_piece(piece) or piece.encode()  # noqa: E731
            case {"type": "Metaspace", "replacement": mark}:
                replacements.append((mark, " "))
                drops = step.get("prepend_scheme") != "never"
            case {"type": "Replace", "pattern": {"String": old}, "content": new}:
                replacements.append((old, new))
            case {"type": "Strip", "content": " ", "start": 0 | 1 as count, "stop": 0}:
                drops = count == 1
            case {"type": "Fuse"}:
                pass
            case _:
                raise ModelError(
                    f"the tokenizer's decoder ({step['type']}) makes a token's text depend on its "
                    "neighbours, so no mask can be exact.\n"
                    "Use a model with a byte-level or SentencePiece tokenizer."
                )

    pieces = tokenizer.get_vocab(with_added_tokens=True)
    texts: list[bytes | None] = [None] * (max(pieces.values(), default=-1) + 1)
    for piece, token in pieces.items():
        for old, new in replacements:
            piece = piece.replace(old, new)
        texts[token] = read(piece)
    added = tokenizer.get_added_tokens_decoder().items()
    names = {token.content: number for number, token in added if token.special}
    for token in names.values():
        texts[token] = None
    return Tokens(texts, [], names, drops)
