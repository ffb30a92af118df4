"""The patterns of `Regex.builtin`. Each allows the usual forms, and not all that its standard allows."""

from structgen.compilers.schema.formats import DATE, IPV4, IPV6, LABEL, uri_character

_HOST = rf"(?:{LABEL}\.){{1,6}}[A-Za-z]{{2,24}}"
_PORT = "[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]"
_AFTER_PATH = uri_character(":@/?") + "*"
_NUMBER = "(?:0|[1-9][0-9]*)"
_PRERELEASE = f"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"

PATTERNS = {
    "email": rf"[A-Za-z0-9_%+-]+(?:\.[A-Za-z0-9_%+-]+)*@{_HOST}",
    "url": (
        rf"https?://(?:{_HOST}|localhost|{IPV4}|\[{IPV6}\])(?::(?:{_PORT}))?"
        rf"(?:/{uri_character(':@/')}*)?(?:\?{_AFTER_PATH})?(?:#{_AFTER_PATH})?"
    ),
    "date": DATE,
    "ip": f"{IPV4}|{IPV6}",
    "ipv4": IPV4,
    "ipv6": IPV6,
    "semver": (
        rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?"
        r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
    ),
}
