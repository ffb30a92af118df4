"""What one step of 256 sequences costs in each host's hook, beside llguidance's and our own bare masks.

The hooks get their hosts' arguments, with 128k float32 logits on the CPU and no model. Run it where vLLM is
installed to measure its processors too: each is left out where its API is missing.
"""

import argparse
import contextlib
import functools
import statistics
import time
from types import SimpleNamespace

import numpy as np
import torch
from cases import END, SIZE, llama3, new_vocabulary, read_cases
from compare import print_table

import structgen
from structgen.backends.vllm import requests

ROWS, STEPS, PROMPT, MAX_TOKENS = 256, 30, [1000] * 200, 1000
ENGINE = SimpleNamespace(args=SimpleNamespace())


def bare(schemas, texts):
    vocabulary = new_vocabulary()
    matchers = [structgen.compile(schema, vocabulary).matcher(MAX_TOKENS) for schema in schemas]
    masks = vocabulary.new_mask(ROWS)

    def step(number, logits):
        for matcher, tokens in zip(matchers, texts, strict=True) if number else ():
            matcher.advance(tokens[number - 1])
        structgen.fill_masks(matchers, masks)
        structgen.apply_mask(logits, masks)

    return lambda number, logits: lambda: step(number, logits)


def with_llguidance(schemas, texts):
    import llguidance.numpy
    import xgrammar
    from llguidance.tiktoken import lltokenizer_from_encoding

    tokenizer = lltokenizer_from_encoding(llama3(), n_vocab=SIZE, eos_token=END)
    matchers = [
        llguidance.LLMatcher(tokenizer, llguidance.LLMatcher.grammar_from_json_schema(s)) for s in schemas
    ]
    masks = llguidance.numpy.allocate_token_bitmask(ROWS, SIZE)

    def step(number, logits):
        for row, (matcher, tokens) in enumerate(zip(matchers, texts, strict=True)):
            matcher.consume_tokens(tokens[number - 1 : number])
            llguidance.numpy.fill_next_token_bitmask(matcher, masks, row)
        xgrammar.apply_token_bitmask_inplace(logits, torch.from_numpy(masks))  # as vLLM does on a CPU

    return lambda number, logits: lambda: step(number, logits)


def guides_of(schemas):
    vocabulary = new_vocabulary()
    return [structgen.compile(schema, vocabulary) for schema in schemas]


def histories(texts, number):
    return [PROMPT + tokens[:number] for tokens in texts]


def transformers_hook(schemas, texts):
    hook = structgen.TransformersLogitsProcessor(guides_of(schemas), max_tokens=MAX_TOKENS)
    return lambda number, logits: functools.partial(hook, torch.tensor(histories(texts, number)), logits)


def vllm_params(schemas):
    guides = requests.Guides(new_vocabulary(), 8192)
    requests.guides_for = lambda _: guides
    params = [SimpleNamespace(extra_args=structgen.vllm_args(s), max_tokens=MAX_TOKENS) for s in schemas]
    return SimpleNamespace(model_config=None), params


def vllm_hook(schemas, texts):
    config, params = vllm_params(schemas)
    lengths, slots = SimpleNamespace(np=np.full(ROWS, len(PROMPT))), torch.arange(ROWS)
    hook = structgen.VLLMLogitsProcessor(config, SimpleNamespace(prompt_len=lengths, prefill_len=lengths))
    for slot, own in enumerate(params):
        hook.add_request(slot, own)

    def prepare(number, logits):
        context = SimpleNamespace(
            idx_mapping_np=slots.numpy(),
            expanded_idx_mapping=slots,
            expanded_local_pos=slots * 0,
            pos=slots * 0 + len(PROMPT) + number - 1,
            input_ids=torch.tensor([tokens[-1] for tokens in histories(texts, number)]),
        )
        return lambda: hook.apply(logits, context)

    return prepare


def older_vllm_hook(schemas, texts):
    config, params = vllm_params(schemas)
    hook, outputs = structgen.VLLMBatchUpdateLogitsProcessor(config, "cpu", False), [[] for _ in texts]
    added = [(row, params[row], PROMPT, outputs[row]) for row in range(ROWS)]
    hook.update_state(SimpleNamespace(removed=[], added=added, moved=[]))

    def prepare(number, logits):
        for output, tokens in zip(outputs, texts, strict=True):
            output[:] = tokens[:number]
        return lambda: hook.apply(logits)

    return prepare


def tensorrt_hook(schemas, texts):
    hooks = [structgen.TensorRTLogitsProcessor(g, ENGINE, max_tokens=MAX_TOKENS) for g in guides_of(schemas)]

    def prepare(number, logits):
        calls = list(enumerate(zip(hooks, logits[:, None, None], histories(texts, number), strict=True)))
        return lambda: [hook(row, view, [tokens], None, None) for row, (hook, view, tokens) in calls]

    return prepare


def tensorrt_batched_hook(schemas, texts):
    guides, ids = guides_of(schemas), range(ROWS)
    hook = structgen.TensorRTPostProcessor(guides[0].vocabulary)
    for row, guide in enumerate(guides):
        hook.register(row, guide, max_tokens=MAX_TOKENS)

    def prepare(number, logits):
        views, beams = list(logits[:, None, None]), [[tokens] for tokens in histories(texts, number)]
        return lambda: hook.batched(ids, views, beams, None, ids)

    return prepare


def tensorrt_runtime_hook(schemas, texts):
    hook = structgen.TensorRTRuntimeLogitsProcessor(
        guides_of(schemas), [len(PROMPT)] * ROWS, max_tokens=MAX_TOKENS
    )
    buffer = torch.tensor(histories(texts, STEPS))
    return lambda number, logits: lambda: hook(number, buffer, logits)


HOOKS = {
    "`fill_masks` and `apply_mask` alone": bare,
    "llguidance's masks, applied by XGrammar": with_llguidance,
    "transformers": transformers_hook,
    "vLLM": vllm_hook,
    "vLLM, `BatchUpdate`": older_vllm_hook,
    "TensorRT-LLM, per request": tensorrt_hook,
    "TensorRT-LLM, batched": tensorrt_batched_hook,
    "TensorRT-LLM, legacy runtime": tensorrt_runtime_hook,
}


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    cases = ([case for case in read_cases(None, None) if len(case.valid[0]) > STEPS] * ROWS)[:ROWS]
    hooks, logits = {}, torch.empty(ROWS, SIZE)
    for name, make in HOOKS.items():
        with contextlib.suppress(ImportError, structgen.ModelError):
            hooks[name] = make([case.schema for case in cases], [case.valid[0] for case in cases])
    times = {name: [] for name in hooks}
    for number in range(STEPS):
        for name, prepare in hooks.items():  # in turn, so that noise falls on all alike
            step = prepare(number, logits.zero_())
            start = time.perf_counter()
            step()
            times[name].append(time.perf_counter() - start)
    medians = [statistics.median(own) * 1000 for own in times.values()]
    rows = [[name, f"{ms:.1f}", f"{ms / medians[0]:.2f}"] for name, ms in zip(hooks, medians, strict=True)]
    print_table(["hook", "median step, ms", "times the bare masks"], rows)


if __name__ == "__main__":
    main()
