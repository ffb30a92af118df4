"""The standard values of the keyword "format", as regexes that follow the grammars in their RFCs.

The compiler of Python types builds its own patterns from the public pieces here.
"""

from __future__ import annotations

from functools import cache

from structgen.compilers.schema.patterns import Pattern

_HEX = "[0-9A-Fa-f]"

# Dates and times follow RFC 3339. The year 0000 and leap seconds are left out, since most parsers reject
# them.
_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
# These are the two-digit multiples of 4 other than 00, from which the leap years are made.
_FOURS = "(?:0[48]|[2468][048]|[13579][26])"
DATE = (
    f"(?:{_YEAR}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12][0-9]|3[01])"
    "|(?:0[469]|11)-(?:0[1-9]|[12][0-9]|30)|02-(?:0[1-9]|1[0-9]|2[0-8]))"
    f"|(?:[0-9]{{2}}{_FOURS}|{_FOURS}00)-02-29)"
)
_HOUR_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
CLOCK = rf"{_HOUR_MINUTE}:[0-5][0-9](?:\.[0-9]{{1,24}})?"
OFFSET = f"(?:[Zz]|[+-]{_HOUR_MINUTE})"
_ANY_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ANY_TIME = rf"[0-9]{{2}}:[0-9]{{2}}:[0-9]{{2}}(?:\.[0-9]+)?{OFFSET}"


def duration(number: str) -> str:
    """The regex for an RFC 3339 duration in which each count matches `number`."""
    time = f"T(?:{number}H(?:{number}M(?:{number}S)?)?|{number}M(?:{number}S)?|{number}S)"
    date = f"(?:{number}Y(?:{number}M(?:{number}D)?)?|{number}M(?:{number}D)?|{number}D)"
    return f"P(?:{date}(?:{time})?|{time}|{number}W)"


# Addresses and URIs follow RFC 3986. IRIs follow RFC 3987, which allows more characters.
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
_GROUP = f"{_HEX}{{1,4}}"
_LAST_32 = f"(?:{_GROUP}:{_GROUP}|{IPV4})"
# These are the parts that may follow the "::" of an IPv6 address, from the longest to the empty one.
_AFTER_GAP = [*(f"(?:{_GROUP}:){{{count}}}{_LAST_32}" for count in range(5, -1, -1)), _GROUP, ""]
IPV6 = "(?:{})".format(
    "|".join(
        [f"(?:{_GROUP}:){{6}}{_LAST_32}", f"::{_AFTER_GAP[0]}"]
        + [f"(?:(?:{_GROUP}:){{0,{n}}}{_GROUP})?::{rest}" for n, rest in enumerate(_AFTER_GAP[1:])]
    )
)
# An IRI may also have the characters of `_WIDE`, and in its query those of `_PRIVATE`.
_WIDE = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef" + "".join(
    rf"\U{plane:04x}{0x1000 if plane == 14 else 0:04x}-\U{plane:04x}fffd" for plane in range(1, 15)
)
_PRIVATE = r"\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd"


def uri_character(more: str) -> str:
    """The regex for a percent escape, an unreserved character, a sub-delimiter or one of `more`."""
    return f"(?:[A-Za-z0-9._~!$&'()*+,;={more}-]|%{_HEX}{{2}})"


def _uri(relative: bool, wide: str = "", private: str = "") -> str:
    """The regex for a URI, or with `relative` a URI reference. `wide` and `private` make it an IRI."""
    future = rf"[Vv]{_HEX}+\.[A-Za-z0-9._~!$&'()*+,;=:-]+"
    host = rf"(?:\[(?:{IPV6}|{future})\]|{uri_character(wide)}*)"
    path = uri_character(wide + ":@/") + "*"
    authority = f"//(?:{uri_character(wide + ':')}*@)?{host}(?::[0-9]*)?(?:/{path})?"
    segments = uri_character(wide + ":@") + path
    start = f"[A-Za-z][A-Za-z0-9+.-]*:(?:{authority}|/?(?:{segments})?)"
    if relative:
        start = f"(?:{start}|{authority}|/(?:{segments})?|(?:{uri_character(wide + '@')}+(?:/{path})?)?)"
    query, fragment = uri_character(wide + private + ":@/?"), uri_character(wide + ":@/?")
    return rf"{start}(?:\?{query}*)?(?:#{fragment}*)?"


# URI templates follow RFC 6570.
_VARIABLE_CHARACTER = f"(?:[A-Za-z0-9_]|%{_HEX}{{2}})"
_VARIABLE = rf"{_VARIABLE_CHARACTER}(?:\.?{_VARIABLE_CHARACTER})*(?::[1-9][0-9]{{0,3}}|\*)?"
_TEMPLATE = (
    rf"(?:[!#$&(-;=?-\[\]_a-z~{_WIDE}{_PRIVATE}]|%{_HEX}{{2}}"
    rf"|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
)

# Host names follow RFC 1123, and email addresses follow RFC 5321.
LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"[A-Za-z0-9]+(?:(?:-+|\.)[A-Za-z0-9]+)*"
# The rules for international host names (IDNA) depend on context and on the encoded length. These scripts, at
# the lengths in `_IDN_HOST`, always satisfy them.
_IDN_LETTER = r"[a-z0-9\xe0-\xf6\xf8-\xff\u03b1-\u03c9\u0430-\u045f"
_IDN_LETTER += r"\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fa5\uac00-\ud7a3]"


def dot_atom(wide: str = "") -> str:
    """The regex for the unquoted part of an email address before the "@". `wide` adds characters."""
    atom = f"[A-Za-z0-9!#$%&'*+/=?^_`{{|}}~{wide}-]+"
    return rf"{atom}(?:\.{atom})*"


def _email(domain: str, wide: str = "") -> str:
    quoted = rf'"(?:[ !#-\[\]-~{wide}]|\\[ -~])*"'
    return rf"(?:{dot_atom(wide)}|{quoted})@(?:{domain}|\[(?:{IPV4}|IPv6:{IPV6})\])"


_IDN_HOST = rf"{_IDN_LETTER}{{1,14}}(?:[.-]{_IDN_LETTER}{{1,14}}){{0,3}}"
_POINTER = "(?:/(?:[^~/]|~[01])*)*"


def _regex(depth: int) -> str:
    """The regex for a subset of the patterns that are valid in both ECMA-262 and Python.

    No regular language holds all valid patterns, so groups nest only `depth` deep.
    """
    escape = r"\\[dDwWsSnrt^$\\.*+?()\[\]{}|/]"
    member = rf"(?:[^\\\[\]^&~|-]|{escape}|a-z|A-Z|0-9|1-9|a-f|A-F)"
    atom = rf"[^\\^$*+?()\[\]{{}}|]|{escape}|\[\^?{member}+-?\]"
    if depth:
        atom += rf"|\((?:\?[:=!])?{_regex(depth - 1)}\)"
    counts = "|".join(["[0-9]{1,3},?|[0-9],[1-9][0-9]{1,2}", *(f"{n},[{n}-9]" for n in range(10))])
    return rf"(?:[|^$]|\\b|(?:{atom})(?:(?:[*+?]|\{{(?:{counts})\}})\??)?)*"


_ANYTHING = r"[\s\S]*"

# Each format has the regex of its narrow reading, which is what gets generated. Where that is not the whole
# format, a second regex covers the whole format, and serves as the wide reading (see `Pattern`).
_FORMATS: dict[str, tuple[str, str | None]] = {
    "date": (DATE, f"{DATE}|0000-[0-9]{{2}}-[0-9]{{2}}"),
    "time": (CLOCK + OFFSET, _ANY_TIME),
    "date-time": (f"{DATE}[Tt]{CLOCK}{OFFSET}", f"{_ANY_DATE}[Tt ]{_ANY_TIME}"),
    "duration": (duration("[0-9]+"), "[-+]?P[0-9YMWDTHS.,+-]+"),
    "email": (_email(_DOMAIN), f"{_ANYTHING}@{_ANYTHING}"),
    "idn-email": (_email(f"{_DOMAIN}|{_IDN_HOST}", _WIDE), f"{_ANYTHING}@{_ANYTHING}"),
    "hostname": (rf"(?=[A-Za-z0-9.-]{{1,253}}$){LABEL}(?:\.{LABEL})*", "[A-Za-z0-9.-]+"),
    "idn-hostname": (rf"{_IDN_HOST}|(?=.{{1,253}}$)(?!.*--){LABEL}(?:\.{LABEL})*", _ANYTHING),
    "ipv4": (IPV4, None),
    "ipv6": (IPV6, None),
    "uri": (_uri(False), None),
    "uri-reference": (_uri(True), None),
    "iri": (_uri(False, _WIDE, _PRIVATE), None),
    "iri-reference": (_uri(True, _WIDE, _PRIVATE), None),
    "uri-template": (_TEMPLATE, _ANYTHING),
    "uuid": (f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", None),
    "json-pointer": (_POINTER, None),
    "relative-json-pointer": (f"(?:0|[1-9][0-9]*)(?:#|{_POINTER})", f"[0-9]{_ANYTHING}"),
    "regex": (_regex(3), _ANYTHING),
}
NAMES = frozenset(_FORMATS)


@cache
def format_pattern(name: str) -> Pattern:
    narrow, wide = _FORMATS[name]
    # Each format is known to be cheap to intersect with a length.
    return Pattern(f"^(?:{narrow})$", f"^(?:{wide or narrow})$", is_cheap=True)
