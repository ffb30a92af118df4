"""Regexes for the addresses, interfaces and networks of Python's `ipaddress`.

An interface is any address with a prefix length. A network is stricter: its address has no bit set beyond the
prefix. So a network's regex has an alternative for each prefix length.
"""

from __future__ import annotations

from functools import cache

from structgen.compilers.python_types.patterns import HEX, either, naturals, one_of, optional
from structgen.compilers.schema import formats

_OCTET = naturals(0, 255)
_GROUP = f"{HEX}{{1,4}}"
_ZERO_GROUP = "0{1,4}"
_SCOPED_IPV6 = formats.IPV6 + "(?:%[A-Za-z0-9._-]+)?"


def _netmask(length: int) -> str:
    """A prefix length written as an IPv4 netmask, such as 255.255.0.0 for 16."""
    bits = 2**32 - 2 ** (32 - length)
    return r"\.".join(map(str, bits.to_bytes(4, "big")))


def _ipv4_prefix(first: int, last: int) -> str:
    """A slash and a prefix from `first` to `last` bits long, written as a number or as a netmask."""
    return "/" + either([naturals(first, last), *map(_netmask, range(first, last + 1))])


def _ipv4_network() -> str:
    options = [formats.IPV4 + optional(_ipv4_prefix(32, 32))]
    for whole in range(4):  # This many octets lie wholly within the prefix.
        endings = []
        for bits in range(8):  # This many bits of the next octet lie within it too.
            octet = either(map(str, range(0, 256, 2 ** (8 - bits))))
            length = 8 * whole + bits
            endings.append(octet + r"\.0" * (3 - whole) + _ipv4_prefix(length, length))
        options.append(rf"{_OCTET}\." * whole + either(endings))
    return either(options)


def _group_with_zeros(bits: int) -> str:
    """A group of an IPv6 address whose last `bits` bits are 0."""
    zeros, spare = divmod(bits, 4)
    if zeros == 4:
        return _ZERO_GROUP
    digit = one_of("".join(f"{value:x}{value:X}" for value in range(0, 16, 2**spare)))
    return f"(?:{HEX}{{0,{3 - zeros}}}{digit}{'0' * zeros}|{_ZERO_GROUP})"


def _ipv6_network() -> str:
    """An IPv6 network is some free groups, the last group that the prefix reaches, and groups of zeros.

    The gap "::", which stands for groups of zeros, may come before or after that last group.
    """
    options = [formats.IPV6 + "(?:/128)?", "::/" + naturals(0, 128)]
    for before in range(8):  # This many groups come before the last one that may be other than 0.
        after = 7 - before
        end = 16 * (before + 1)  # A prefix of this length ends with that group.
        zeros = f"(?::{_ZERO_GROUP}){{{after}}}"
        gap_after = [f"(?::{_ZERO_GROUP}){{0,{after - 1}}}::"] if after else []
        gaps_before = [
            (f"(?:{_GROUP}:){{{left}}}" if left else ":") + f":(?:{_GROUP}:){{0,{before - left - 1}}}"
            for left in range(before)
        ]
        # Each form is the pair of what stands before that group and what stands after it.
        forms = [(f"(?:{_GROUP}:){{{before}}}", either([zeros, *gap_after]))]
        if gaps_before:
            forms.append((either(gaps_before), zeros))
        for start, rest in forms:
            endings = [f"{_group_with_zeros(bits)}{rest}/{end - bits}" for bits in range(1, 17)]
            options.append(start + either([f"{_GROUP}{rest}/{naturals(end, 128)}", *endings]))
    return either(options)


@cache
def by_kind() -> dict[str, str]:
    """The regex for each kind of IP value, under the name that `core.kind_of` gives it."""
    found = {
        "ipv4-address": formats.IPV4,
        "ipv6-address": _SCOPED_IPV6,
        "ipv4-interface": formats.IPV4 + optional(_ipv4_prefix(0, 32)),
        "ipv6-interface": _SCOPED_IPV6 + optional("/" + naturals(0, 128)),
        "ipv4-network": _ipv4_network(),
        "ipv6-network": _ipv6_network(),
    }
    for role in ("address", "interface", "network"):
        found[f"ip-{role}"] = either([found[f"ipv4-{role}"], found[f"ipv6-{role}"]])
    return found
