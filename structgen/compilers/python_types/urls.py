"""The JSON Schema of a URL or a DSN (a database's URL), which Pydantic reads by the WHATWG's URL standard."""

from __future__ import annotations

import string
from typing import Any

from structgen.compilers.python_types import letters, patterns
from structgen.compilers.python_types.keywords import ASCII_TEXT, Schema, any_of, lengths, text, with_few_wide
from structgen.compilers.python_types.patterns import HEX, either, optional
from structgen.compilers.schema import formats

# The standard calls these schemes special. Their host is a domain or an IP address, and can't be missing.
_WEB_SCHEMES = ("http", "https", "ws", "wss", "ftp")
_PORT = optional(":" + patterns.naturals(0, 65535))
_BRACKETED = rf"\[{formats.IPV6}\]"
# The host of any other scheme is "opaque": the standard does not read it as a domain.
_OPAQUE_NAME = f"(?:[A-Za-z0-9._~{letters.ALL}-]|%{HEX}{{2}})+"
# A character has at most 4 bytes of UTF-8, and a byte at most 3 characters once it is escaped.
_MOST_BYTES = 4
_MOST_ESCAPED = 12


def _domain() -> str:
    """The regex for a domain name, whose labels may have letters beyond ASCII."""
    first = f"[A-Za-z0-9_{letters.LEFT_TO_RIGHT}]"
    later = f"[A-Za-z0-9_{letters.LEFT_TO_RIGHT}{letters.MARKS}-]*"
    # A last label that reads as a number, in decimal or after "0x", would make the host an IPv4 address.
    not_a_number = either(
        [
            f"[A-Za-z_{letters.LEFT_TO_RIGHT}]",
            f"(?:[1-9]|0[0-9])[0-9]*[A-Za-z_{letters.LEFT_TO_RIGHT}-]",
            f"0(?:[A-WYZa-wyz_-]|[xX]{HEX}*[G-Zg-z_-])",
        ]
    )
    label = either([letters.RIGHT_TO_LEFT_LABEL, letters.LABEL_BESIDE_RIGHT_TO_LEFT])
    return rf"(?:(?:{first}{later}\.)*{not_a_number}{later}\.?|(?:{label}\.)+{label})"


def _credentials(is_strict: bool, has_many_hosts: bool) -> str:
    """The regex for an optional "user:password@". A comma is banned where it would separate hosts."""
    marks = "._~!$&'()*+;=:" + ("" if has_many_hosts else ",")
    if is_strict:
        return optional(f"(?:[A-Za-z0-9{marks}-]|%{HEX}{{2}})+@")
    return optional(f"[A-Za-z0-9{marks}%@^{letters.ALL}-]+@")


def _hosts(name: str, is_strict: bool, has_many_hosts: bool) -> str:
    """The regex for credentials, a host and a port, or a list of those. `name` is the regex for a host."""
    host = _credentials(is_strict, has_many_hosts) + either([name, _BRACKETED]) + _PORT
    return f"{host}(?:,{host})*" if has_many_hosts else host


def _pattern(schema: Any, is_strict: bool) -> str:
    """The regex for a whole URL. The web's schemes, "file" and other schemes each have their own rules."""
    has_many_hosts, default_host = schema["type"] == "multi-host-url", schema.get("default_host")
    needs_host = has_many_hosts or schema.get("host_required") or schema.get("default_port")
    may_omit_host = not needs_host or (default_host and not has_many_hosts)
    if is_strict:
        character = formats.uri_character(r":@/?\xa0-\ud7ff")
        rest = f"(?:[/?]{character}*)?(?:#{character}*)?"
        opaque = formats.uri_character(":@") + f"{character}*(?:#{character}*)?"
    else:  # Pydantic escapes whatever needs it.
        rest, opaque = r"(?:[/?#][^\x00-\x1f]*)?", r"[^\x00-\x20/][^\x00-\x1f]*"

    allowed = schema.get("allowed_schemes")
    web = either(patterns.any_case(name) for name in _WEB_SCHEMES if not allowed or name in allowed)
    if allowed:
        other = either(patterns.any_case(name) for name in allowed if name not in (*_WEB_SCHEMES, "file"))
    else:
        later = string.ascii_letters + string.digits + "+.-"
        other = patterns.other_than([*_WEB_SCHEMES, "file"], string.ascii_letters, later, longest=64)

    starts = []
    if web != patterns.NOTHING:
        starts.append(f"{web}://{_hosts(either([_domain(), formats.IPV4]), is_strict, has_many_hosts)}")
    if other != patterns.NOTHING:
        hosts = _hosts(_OPAQUE_NAME, is_strict, has_many_hosts)
        starts.append(f"{other}://{optional(hosts) if may_omit_host else hosts}")
    if not allowed or "file" in allowed:
        host = either([_domain(), formats.IPV4])
        # Pydantic drops the host if the path has a drive letter, as in "/C:", and then rejects the URL.
        if is_strict or needs_host:
            host = f"(?![^?#]*/[A-Za-z][:|]){host}"
        starts.append(f"{patterns.any_case('file')}://{host if needs_host else optional(host)}")
    options = [either(starts) + rest]
    if other != patterns.NOTHING and not needs_host and not default_host:
        options.append(f"{other}:{opaque}")  # These URLs have no host, as in "mailto:a@b.org".
    return either(options)


def url(schema: Any, is_strict: bool) -> Schema:
    """The schema of a URL type, with the schemes and the length limit of its `UrlConstraints`."""
    result = text(_pattern(schema, is_strict))
    if not (limit := schema.get("max_length")):
        return result
    # Pydantic counts the bytes of the text, and JSON Schema its characters.
    return result | any_of(text(ASCII_TEXT) | {"maxLength": limit}, {"maxLength": limit // _MOST_BYTES})


def normalized_lengths(schema: Any, constraint: dict[str, Any]) -> Schema:
    """The condition for the limits on length that a `Field` puts on a URL.

    Pydantic measures the URL after it has escaped characters and added the default host, port and path. So
    the condition leaves room for the defaults, and offers alternatives by how much a text can grow.
    """
    result = lengths({"min_length": constraint.get("min_length")})
    if (limit := constraint.get("max_length")) is None:
        return result
    defaults = [schema.get(f"default_{part}") for part in ("host", "port", "path")]
    limit = max(limit - sum(len(f":{default}") for default in defaults if default), 1)
    word = "[A-Za-z0-9._~%-]*"
    start = f"[A-Za-z0-9+.-]+://{word}(?::{word})?(?:@{word}(?::[0-9]+)?)?"
    # Pydantic keeps these characters as they are, without an escape.
    kept = "[A-Za-z0-9._~!$&()*+,;=:@/?#%-]"
    rest = f"{kept}*"
    return result | any_of(
        # This text does not grow at all.
        text(f"{start}/{rest}|[A-Za-z0-9+.-]+:[A-Za-z0-9+]{rest}") | {"maxLength": limit},
        text(f"{start}(?:[?#]{rest})?") | {"maxLength": limit - 1},  # Pydantic adds a slash.
        *with_few_wide(f"{start}/", kept, r"[\x20-\uffff]", width=len("%E6%97%A5"), limit=limit),
        # Any text fits if it is short enough for every character to be escaped.
        {"maxLength": (limit - 1) // _MOST_ESCAPED},
    )
