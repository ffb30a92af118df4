"""The versions of the extraction log, and the keys that a record has in each.

To add a column to the output, add one entry to `KEYS_ADDED`, such as `6: {"language": None}`. The log and
the table writers take their keys from there.

The files of a run only grow, so a log keeps the version that it was begun with. Its stored records stay as
they are, and get the default of each later key when a table is made of them. Records that are added to it
have all of the current keys.
"""

from __future__ import annotations

import copy
from typing import Any

# Each format version, in rising order, with the keys that it added to a record. A key's value here is its
# default, which stands in where a record lacks the key.
KEYS_ADDED: dict[int, dict[str, Any]] = {
    1: {"id": None, "value": None, "error": None, "finish_reason": None},
    2: {},  # Version 2 changed only the digest of the schema. See `run_settings.Format1Schema`.
    3: {"forced": [], "rejected": None, "confidence": None},
    4: {"quotes": {}, "conflicts": {}},
    5: {"settings": None, "kept": {}},
}
# Before this version, a PDF or a DOCX file was an error, and HTML or an e-mail was read as plain text.
FIRST_WITH_DOCUMENTS = 4
# Before this version, each file of a folder was one text, and headers and encodings were found more loosely.
FIRST_WITH_DATA_SETS = 5


def current_version() -> int:
    """The version that a log gets when it is begun."""
    return max(KEYS_ADDED)


def record_keys(version: int) -> list[str]:
    """The keys of a record in one format version, in the order in which they are written."""
    return [key for added_in, keys in KEYS_ADDED.items() if added_in <= version for key in keys]


def accepted_keys(log_version: int) -> list[list[str]]:
    """Each list of keys that a record may have in a log: that of the log's own version, or of a later one."""
    return [record_keys(version) for version in KEYS_ADDED if version >= log_version]


def with_defaults(record: dict[str, Any]) -> dict[str, Any]:
    """A copy of the record that has every current key, in order."""
    defaults = {key: default for keys in KEYS_ADDED.values() for key, default in keys.items()}
    if record.get("finish_reason") in ("budget", "length"):
        # Earlier versions did not say which values the budget had cut, so the whole value is named.
        defaults["forced"] = [""]
    return {key: copy.copy(default) for key, default in defaults.items()} | record
