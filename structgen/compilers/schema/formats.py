"""The standard formats, as patterns written from their RFCs' grammars."""

from __future__ import annotations

from functools import cache

from structgen.compilers.schema.patterns import Pattern

_HEX = "[0-9A-Fa-f]"

# RFC 3339. There is no year 0000 and no leap second, which most parsers reject.
_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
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
    time = f"T(?:{number}H(?:{number}M(?:{number}S)?)?|{number}M(?:{number}S)?|{number}S)"
    date = f"(?:{number}Y(?:{number}M(?:{number}D)?)?|{number}M(?:{number}D)?|{number}D)"
    return f"P(?:{date}(?:{time})?|{time}|{number}W)"


# RFC 3986 and, with more characters, RFC 3987.
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
_GROUP = f"{_HEX}{{1,4}}"
_LAST_32 = f"(?:{_GROUP}:{_GROUP}|{IPV4})"
_AFTER_GAP = [*(f"(?:{_GROUP}:){{{count}}}{_LAST_32}" for count in range(5, -1, -1)), _GROUP, ""]
IPV6 = "(?:{})".format(
    "|".join(
        [f"(?:{_GROUP}:){{6}}{_LAST_32}", f"::{_AFTER_GAP[0]}"]
        + [f"(?:(?:{_GROUP}:){{0,{n}}}{_GROUP})?::{rest}" for n, rest in enumerate(_AFTER_GAP[1:])]
    )
)
_WIDE = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef" + "".join(
    rf"\U{plane:04x}{0x1000 if plane == 14 else 0:04x}-\U{plane:04x}fffd" for plane in range(1, 15)
)
_PRIVATE = r"\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd"


def uri_character(more: str) -> str:
    return f"(?:[A-Za-z0-9._~!$&'()*+,;={more}-]|%{_HEX}{{2}})"


def _uri(relative: bool, wide: str = "", private: str = "") -> str:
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


# RFC 6570.
_VARIABLE_CHARACTER = f"(?:[A-Za-z0-9_]|%{_HEX}{{2}})"
_VARIABLE = rf"{_VARIABLE_CHARACTER}(?:\.?{_VARIABLE_CHARACTER})*(?::[1-9][0-9]{{0,3}}|\*)?"
_TEMPLATE = (
    rf"(?:[!#$&(-;=?-\[\]_a-z~{_WIDE}{_PRIVATE}]|%{_HEX}{{2}}"
    rf"|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
)

# RFC 1123 and RFC 5321.
LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"[A-Za-z0-9]+(?:(?:-+|\.)[A-Za-z0-9]+)*"
# IDNA's rules depend on context and on encoded length. These scripts and lengths always pass them.
_IDN_LETTER = r"[a-z0-9\xe0-\xf6\xf8-\xff\u03b1-\u03c9\u0430-\u045f"
_IDN_LETTER += r"\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fa5\uac00-\ud7a3]"


def dot_atom(wide: str = "") -> str:
    atom = f"[A-Za-z0-9!#$%&'*+/=?^_`{{|}}~{wide}-]+"
    return rf"{atom}(?:\.{atom})*"


def _email(domain: str, wide: str = "") -> str:
    quoted = rf'"(?:[ !#-\[\]-~{wide}]|\\[ -~])*"'
    return rf"(?:{dot_atom(wide)}|{quoted})@(?:{domain}|\[(?:{IPV4}|IPv6:{IPV6})\])"


_IDN_HOST = rf"{_IDN_LETTER}{{1,14}}(?:[.-]{_IDN_LETTER}{{1,14}}){{0,3}}"
_POINTER = "(?:/(?:[^~/]|~[01])*)*"


def _regex(depth: int) -> str:
    """Patterns are no regular language. These are valid in both ECMA-262 and Python."""
    escape = r"\\[dDwWsSnrt^$\\.*+?()\[\]{}|/]"
    member = rf"(?:[^\\\[\]^&~|-]|{escape}|a-z|A-Z|0-9|1-9|a-f|A-F)"
    atom = rf"[^\\^$*+?()\[\]{{}}|]|{escape}|\[\^?{member}+-?\]"
    if depth:
        atom += rf"|\((?:\?[:=!])?{_regex(depth - 1)}\)"
    counts = "|".join(["[0-9]{1,3},?|[0-9],[1-9][0-9]{1,2}", *(f"{n},[{n}-9]" for n in range(10))])
    return rf"(?:[|^$]|\\b|(?:{atom})(?:(?:[*+?]|\{{(?:{counts})\}})\??)?)*"


_ANYTHING = r"[\s\S]*"

# What is generated and, where that is not the whole format, something that covers the whole.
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
