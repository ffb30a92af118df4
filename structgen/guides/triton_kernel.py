"""One Triton kernel that masks a batch of logits, on the caller's current stream."""

import torch
import triton
import triton.language as tl

_BLOCK = 4096


# Triton reads annotations as its own types, so this function has none of Python's.
@triton.jit  # type: ignore[untyped-decorator]
def _mask_logits(  # type: ignore[no-untyped-def]
    logits, words, width, word_count, row_stride, token_stride, word_row_stride, block: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64)
    tokens = tl.program_id(1) * block + tl.arange(0, block)
    word = tl.load(words + row * word_row_stride + tokens // 32, mask=tokens // 32 < word_count, other=0)
    forbidden = ((word >> (tokens % 32)) & 1) == 0
    places = logits + row * row_stride + tokens.to(tl.int64) * token_stride
    # Only forbidden logits are touched, and none is read.
    tl.store(places, tl.full((block,), float("-inf"), tl.float32), mask=forbidden & (tokens < width))


def apply_with_triton(logits: torch.Tensor, words: torch.Tensor) -> None:
    """Both tensors have two axes and are on one device. `words` has one row, or one for each row."""
    rows, width = logits.shape
    if rows:
        words = words.contiguous().expand(rows, -1)
        grid = (rows, triton.cdiv(width, _BLOCK))
        _mask_logits[grid](
            logits, words, width, words.shape[1], *logits.stride(), words.stride(0), block=_BLOCK
        )
