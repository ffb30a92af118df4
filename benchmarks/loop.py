"""How the decoding loop behaves with a wide batch, a long prompt, free prose and many calls.

Without --model it makes a model with random weights, and so downloads nothing.
"""

import argparse
import concurrent.futures
import itertools
import random
import re
import statistics
import string
import time
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import structgen

# These are the hidden size, the layers and the words of the random model.
RANDOM_SIZES = {"cpu": (64, 2, 2_000), "cuda": (1024, 16, 50_000)}
RECORD = {
    "type": "object",
    "properties": {"name": {"type": "string", "maxLength": 20}, "size": {"enum": ["small", "large"]}},
    "required": ["name", "size"],
    "additionalProperties": False,
}
ESSAYS = ["Tell a story about a lighthouse.", "Why is the sky blue?", "Describe a market.", "What is a poem?"]


def random_parts(device):
    width, layers, count = RANDOM_SIZES[device.type]
    words = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    pieces = ["<eos>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *itertools.islice(words, count)]
    core = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    config = transformers.LlamaConfig(
        vocab_size=len(pieces),
        hidden_size=width,
        intermediate_size=3 * width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        num_key_value_heads=1,
        max_position_embeddings=8192,
        eos_token_id=0,
    )
    torch.manual_seed(0)
    dtype = torch.float32 if device.type == "cpu" else torch.float16
    weights = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
    return weights, transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>")


def random_prompts(count, length, seed):
    rng = random.Random(seed)
    return [rng.choices(range(20, 250), k=length) for _ in range(count)]


def wide_batches(weights, tokenizer):
    """Times the steps in which every sequence is writing, and the part of them outside the model's passes."""
    marks, output = [], structgen.Regex("[a-z ]{400}")

    def mark(*_):
        if weights.device.type == "cuda":
            torch.cuda.synchronize()
        marks.append(time.perf_counter())

    for batch in (8, 64, 256):
        model = structgen.from_transformers(weights, tokenizer, batch_size=batch, prefix_cache_bytes=0)
        guides = [structgen.compile(output, model.vocabulary)] * batch
        prompts = random_prompts(batch, 500, batch)
        steps = structgen.generate_steps(
            model, structgen.Multinomial(seed=0), prompts, guides, max_tokens=500
        )
        next(steps)
        whole, outside = [], []
        with weights.register_forward_pre_hook(mark), weights.register_forward_hook(mark):
            for _ in range(15):
                marks.clear()
                began = time.perf_counter()
                next(steps)
                whole.append(time.perf_counter() - began)
                outside.append(whole[-1] - sum(marks[1::2]) + sum(marks[::2]))
        step, host = statistics.median(whole), statistics.median(outside)
        print(
            f"batch {batch}: a step takes {step * 1e3:.1f} ms. Outside the model it takes "
            f"{host * 1e3:.1f} ms, or {host / batch * 1e6:.0f} µs for each sequence"
        )


def long_prompt(weights, tokenizer):
    """A stream goes on while another request's prompt of 6,000 tokens is read."""
    model, times = structgen.from_transformers(weights, tokenizer), []
    stream = model.stream(ESSAYS[0], structgen.Regex("[a-z ]{1500}"), drafts=False)
    next(stream)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        reading = pool.submit(model.score, random_prompts(1, 6000, 0)[0], [20])
        times.append(time.perf_counter())
        while not reading.done():
            next(stream)
            times.append(time.perf_counter())
        reading.result()
    stream.close()
    longest = max(later - earlier for earlier, later in itertools.pairwise(times))
    print(
        f"a prompt of 6,000 tokens took {times[-1] - times[0]:.2f} s. A stream beside it got "
        f"{len(times) - 1} pieces, and waited at most {longest:.2f} s for one"
    )


def prose(weights, tokenizer):
    """Free text, with and without drafts. The two take each prompt in turn."""
    seconds = {True: 0.0, False: 0.0}
    sides = {drafts: structgen.from_transformers(weights, tokenizer) for drafts in seconds}
    for prompt, sampling in itertools.product(ESSAYS, [{}, {"temperature": 0.8, "seed": 0}]):
        for drafts, model in sides.items():
            began = time.perf_counter()
            model.respond(prompt, max_tokens=100, ignore_eos=True, drafts=drafts, **sampling)
            seconds[drafts] += time.perf_counter() - began
    print(f"prose with drafts takes {seconds[True] / seconds[False]:.2f} times as long as without")


def many_calls(weights, tokenizer):
    """Each call has a new prompt. The prefix cache is small, so that it is full early. This needs Linux."""
    model = structgen.from_transformers(weights, tokenizer, prefix_cache_bytes=8 << 20)
    sizes = []
    for number, prompt in enumerate(random_prompts(2000, 60, 0), 1):
        model.respond(prompt, RECORD, max_tokens=40, repair=False)
        if number % 400 == 0:
            resident = int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
            sizes.append((resident + torch.cuda.memory_allocated()) >> 20)
    print(f"memory after each 400 of 2,000 calls: {sizes} MB")


PARTS = {"batches": wide_batches, "long-prompt": long_prompt, "prose": prose, "memory": many_calls}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--device", choices=list(RANDOM_SIZES), default="cpu")
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = parser.parse_args()
    device = torch.device(arguments.device)
    if arguments.model:
        dtype = torch.float32 if device.type == "cpu" else "auto"
        weights = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=dtype)
        tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    else:
        weights, tokenizer = random_parts(device)
    for part in arguments.parts:
        PARTS[part](weights.to(device), tokenizer)


if __name__ == "__main__":
    main()
