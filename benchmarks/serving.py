"""Load-tests `structgen serve` on loopback, with a fixed number of requests.

The script starts its own server, and runs one client and then many. Some requests are bad, and some clients
disconnect. The exit status is non-zero if there is a 5xx or an invalid reply.
"""

import argparse
import collections
import concurrent.futures
import http.client
import json
import re
import sys
import time
import urllib.request
from pathlib import Path

import jsonschema
from cases import made_up

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import SMALL_MODEL, running_server


def send(url, number):
    """Sends one request, with a schema of its own. Returns the outcome and the count of generated tokens."""
    kind = {7: "bad schema", 13: "oversized", 19: "disconnect"}.get(number % 20)
    schema = {"type": "text"} if kind == "bad schema" else made_up(number, depth=0)["schema"]
    body = {
        "messages": [
            {"role": "user", "content": "x" * 2**21 if kind == "oversized" else f"Make up order {number}."}
        ],
        "response_format": {"type": "json_schema", "json_schema": {"name": "order", "schema": schema}},
        "max_tokens": 64,
        "seed": number,
        "stream": kind == "disconnect" and number % 40 < 20,
    }
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=300)
    try:
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        if kind == "disconnect":
            time.sleep(0.5)
            return kind, 0
        response = connection.getresponse()
        reply = json.load(response)
    finally:
        connection.close()
    if response.status != 200:
        return str(response.status), 0
    value = json.loads(reply["choices"][0]["message"]["content"])
    is_valid = jsonschema.Draft202012Validator(schema).is_valid(value)
    return "200, valid" if is_valid else "200, invalid", reply["usage"]["completion_tokens"]


def metric(url, name):
    """Reads one value from the server's /metrics."""
    with urllib.request.urlopen(f"{url}/metrics") as reply:
        return float(re.search(rf"^{name} (\S+)", reply.read().decode(), re.M)[1])


def load(url, clients, numbers):
    """Sends the numbered requests from `clients` threads. Returns tokens per second and the outcomes."""
    start, outcomes, tokens, memory = time.perf_counter(), collections.Counter(), 0, []
    with concurrent.futures.ThreadPoolExecutor(clients) as pool:
        for done, (outcome, count) in enumerate(pool.map(lambda number: send(url, number), numbers), 1):
            outcomes[outcome] += 1
            tokens += count
            if done % max(len(numbers) // 5, 1) == 0:
                memory.append(round(metric(url, "process_resident_memory_bytes") / 2**20))
    rate = tokens / (time.perf_counter() - start)
    print(
        f"{clients} clients: {rate:.1f} tokens/s, {dict(outcomes)}, memory in MB by fifths: {memory}",
        flush=True,
    )
    return rate, outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--requests", type=int, default=300)
    arguments = parser.parse_args()
    command = [sys.executable, "-m", "structgen", "serve", "--model", arguments.model]
    with running_server([*command, "--batch-size", str(arguments.clients)]) as (url, _):
        alone, first = load(url, 1, range(1000, 1020))
        together, second = load(url, arguments.clients, range(arguments.requests))
        time.sleep(1)
        print(f"{together / alone:.1f} times one client; places taken: {metric(url, 'structgen_sequences')}")
    sys.exit(any(outcome.startswith("5") or "invalid" in outcome for outcome in first + second))


if __name__ == "__main__":
    main()
