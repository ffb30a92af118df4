"""Measures resident memory while one process runs every schema again and again. It needs Linux.

Each round renames the schemas' keys, so that the schemas are new to the cache. At the end, the script checks
that matchers which it kept along the way still give the same masks.
"""

import argparse
import contextlib
import gc
import json
import re
from pathlib import Path

from cases import llama3, new_vocabulary, read_cases

import structgen


def megabytes(field):
    """Reads one of this process's memory figures, such as VmRSS."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def renamed(value, suffix, names=False):
    """Returns a copy of a schema with `suffix` added to each declared key.

    `names` says that `value` is itself a "properties" dict or a "required" list.
    """
    if isinstance(value, list):
        return [item + suffix if names and isinstance(item, str) else renamed(item, suffix) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key + suffix * names: renamed(item, suffix, not names and key in ("properties", "required"))
        for key, item in value.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maskbench", nargs="?")
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    cases, vocabulary = read_cases(arguments.maskbench, None), new_vocabulary()
    gc.freeze()
    mask, early, runs = vocabulary.new_mask(), [], 0
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak, VmHWM.
    baseline = megabytes("VmRSS")
    for number in range(arguments.rounds):
        for index, case in enumerate(cases):
            text = llama3().decode(case.valid[0][:-1]) if case.valid else ""
            tokens = llama3().encode_ordinary(text.replace('": ', f'_{number}": '))
            with contextlib.suppress(structgen.StructgenError):
                schema = json.dumps(renamed(case.schema, f"_{number}"))
                matcher = structgen.compile(structgen.JsonSchema(schema), vocabulary).matcher()
                for token in tokens:
                    matcher.fill_mask(mask)
                    if not matcher.advance(token):
                        break
                runs += 1
                if index % 200 == 0:
                    matcher.fill_mask(mask)
                    early.append((matcher, mask.copy()))
        print(f"{runs:,} schemas: +{megabytes('VmRSS') - baseline} MB, peak +{megabytes('VmHWM') - baseline}")
    unchanged = 0
    for matcher, expected in early:
        matcher.fill_mask(mask)
        unchanged += (mask == expected).all()
    print(f"{unchanged} of {len(early)} matchers that were kept all along still give the same mask")


if __name__ == "__main__":
    main()
