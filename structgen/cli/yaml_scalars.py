"""Gives a YAML scalar without quotes the value that it has in a JSON Schema.

ruamel.yaml decides, by the rules of YAML 1.2, what is a null, a boolean or a number. PyYAML follows YAML 1.1,
and would make false of `no` and text of `1e3`. Any other scalar, such as a date, stays text, because JSON has
no type for it.
"""

from __future__ import annotations

import functools
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode

_JSON_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float")}
# The library takes 007, 0x1F, 2024_01 and .inf for numbers. In a schema they are codes, as in an enum, and
# must keep their spelling.
_CODE = re.compile(r"^[-+]?0[0-9box]|_|inf|nan", re.IGNORECASE)
# YAML 1.2 makes a number of .5e3, but the library does so only if the exponent has a sign.
_MISSED_FLOAT = re.compile(r"[-+]?\.[0-9]+[eE][0-9]+")

_YAML = YAML(typ="safe", pure=True)


# The cache keeps a file quick whose aliases repeat a few scalars many times.
@functools.lru_cache(maxsize=1024)
def plain_value(word: str) -> Any:
    if _CODE.search(word):
        return word
    if _MISSED_FLOAT.fullmatch(word):
        return float(word)
    tag = str(_YAML.resolver.resolve(ScalarNode, word, (True, False)))
    if tag not in _JSON_TAGS:
        return word
    return _YAML.constructor.construct_document(ScalarNode(tag, word))
