"""Compares structgen with vLLM's default engine, behind two `vllm serve` processes on loopback.

Run it in an environment that has vLLM. Both servers get the same requests, a group at a time and in turn, so
that they share the machine's noise. The exit status is non-zero if a reply of ours is invalid.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import jsonschema
import openai
from cases import read_records

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import SMALL_MODEL, running_server


class Reply(NamedTuple):
    outcome: str
    first_token_seconds: float = 0
    tokens: int = 0


def ask(client, schema, max_tokens):
    start, first, text, tokens = time.perf_counter(), None, "", 0
    try:
        for chunk in client.chat.completions.create(
            model=SMALL_MODEL,
            messages=[{"role": "user", "content": "Make up an example in JSON."}],
            response_format={"type": "json_schema", "json_schema": {"name": "example", "schema": schema}},
            max_tokens=max_tokens,
            temperature=0,
            stream=True,
            stream_options={"include_usage": True},
        ):
            first = first or time.perf_counter() - start
            text += "".join(choice.delta.content or "" for choice in chunk.choices)
            tokens = chunk.usage.completion_tokens if chunk.usage else tokens
    except openai.APIError as error:
        return Reply("failed" if first or getattr(error, "status_code", 400) != 400 else "refused")
    try:
        is_valid = jsonschema.validators.validator_for(schema)(schema).is_valid(json.loads(text))
    except ValueError:
        return Reply("cut off", first, tokens)
    return Reply("valid" if is_valid else "invalid", first, tokens)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maskbench", nargs="?")
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--max-tokens", type=int, default=32)
    arguments = parser.parse_args()
    schemas = [record["schema"] for record in read_records(arguments.maskbench, arguments.limit)]
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", SMALL_MODEL, "--enforce-eager"]
    command += ["--dtype=float32", "--max-model-len=512", f"--kv-cache-memory-bytes={1 << 29}"]
    clients, replies, seconds = {}, collections.defaultdict(list), collections.Counter()
    with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor(arguments.clients) as pool:
        for engine, setting in (("structgen", "1"), ("default", "0")):
            os.environ["STRUCTGEN_VLLM"] = setting
            url, _ = stack.enter_context(running_server(command))
            clients[engine] = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=3600)
            ask(clients[engine], {"type": "boolean"}, 4)
        for first in range(0, len(schemas), arguments.clients):
            for engine, client in clients.items():
                group, start = schemas[first : first + arguments.clients], time.perf_counter()
                futures = [pool.submit(ask, client, schema, arguments.max_tokens) for schema in group]
                replies[engine] += [future.result() for future in futures]
                seconds[engine] += time.perf_counter() - start
    for engine, own in replies.items():
        waits = [reply.first_token_seconds for reply in own if reply.tokens]
        print(
            f"{engine}: {dict(collections.Counter(reply.outcome for reply in own))}, "
            f"first token {statistics.median(waits):.2f} s at the median and {max(waits):.2f} s at most, "
            f"{sum(reply.tokens for reply in own) / seconds[engine]:.1f} tokens/s in {seconds[engine]:.0f} s"
        )
    return any(reply.outcome not in ("valid", "refused") for reply in replies["structgen"])


if __name__ == "__main__":
    sys.exit(main())
