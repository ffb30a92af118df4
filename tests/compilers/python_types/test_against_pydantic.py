"""The mask of each type against Pydantic's validation, in both directions.

Each case has a type, and a function that makes random values in ordinary spellings. Some of those are
invalid, and the mask must agree with Pydantic on every one.
"""

import base64
import datetime as dt
import enum
import importlib.util
import ipaddress
import json
import pathlib
import random
import re
import uuid
import zoneinfo
from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Literal

import pydantic
import pytest
from generators import seeds
from pydantic import ConfigDict, Field, StringConstraints, TypeAdapter
from support import dumps, judge, tokens_needed, walk, wordy_vocabulary

import structgen

VERSION = tuple(map(int, pydantic.VERSION.split(".")[:2]))
SAME = pydantic.AfterValidator(lambda value: value)
UTC, INDIA = dt.timezone.utc, dt.timezone(dt.timedelta(hours=5, minutes=30))
NOON = dt.datetime(2024, 2, 29, 12)


class Bare(str):
    """A number, as it is to stand in the JSON."""


def limited(kind, **constraints):
    return Annotated[kind, Field(**constraints)]


def configured(kind, **config):
    return type("Configured", (pydantic.RootModel[kind],), {"model_config": ConfigDict(**config)})


def joined(*parts):
    """Makes a text of one choice from each part. A part is a function, or its choices between bars."""
    return lambda rng: "".join(part(rng) if callable(part) else rng.choice(part.split("|")) for part in parts)


def either(*makers):
    return lambda rng: rng.choice(makers)(rng)


def among(*values):
    return lambda rng: rng.choice(values)


def keyed(make):
    return lambda rng: {make(rng): 1}


def ipv4(rng):
    return ".".join(rng.choices(["0", "0", "0", "10", "128", "192", "255", "256", "07"], k=4))


def ipv6(rng):
    groups = rng.choices([0, 0, 0, 1, 0xDB8, 0x2001, 0xFE80, 0x8000], k=rng.randint(0, 8))
    address = ipaddress.IPv6Address(":".join(f"{group:x}" for group in [*groups, *[0] * 8][:8]))
    return rng.choice([str(address), str(address).upper(), address.exploded, f"{address}:1"])


def prefix(rng):
    return rng.choice(
        ["", f"/{rng.randint(0, 33)}", f"/{rng.randint(0, 129)}", "/255.255.0.0", "/255.0.255.0"]
    )


def plain_number(rng):
    whole = rng.choice(["0", "0", "1", "2", "9", "10", "19", "99", "100", "12345"])
    number = whole + rng.choice(["", ".5", ".50", ".05", ".25", ".90", ".001", ".499"])
    return f"-{number}" if number != "0" and rng.random() < 0.3 else number


def encoded(encode):
    def make(rng):
        data = "".join(rng.choices("ab?~>é日🦀\ud7ff\U0010ffff", k=rng.randrange(6))).encode()
        return encode(rng.choice([data, data, data[:-1], rng.randbytes(rng.randrange(7))])).decode()

    return make


def base64_text(rng):
    return base64.b64encode(rng.randbytes(rng.randrange(8))).decode()


HOST = either(
    joined(
        "|www.|a-1.|_srv.|3com.",
        "localhost|web1|example.org|xn--bcher-kva.de|bücher.de|例え.jp|пример.рф|a.7",
    ),
    joined("مثال.com|[::1]|[2001:db8::7]|[::g]|192.0.2.7|192.0.2.256|exa mple|भारत.in"),
)
SERVER = joined("||user@|user:p%40ss!@|:secret@", HOST, "||:80|:5432|:50051|:65535|:65536")
REST = joined("|/|/a/b.html|/wiki/Köln|/a b|/%7Eme|/{id}", "||?q=1&r=2|?a[]=1", "||#top")
WEB = joined("http|https|HTTPS|ftp|wss|s3|git+ssh", "://", SERVER, REST)
HOSTLESS = joined("mailto:a@b.org|urn:isbn:0451450523|tel:+1-555-0100|sqlite:///a.db|file:///C:/a|a page|")
MAILBOX = joined(
    "ann|a.b+tag|o'neil|josé|用户|অমিত|தமிழ்.அ|a..b|.a|a b",
    "@",
    "|mail.|a-b.|a--b.|ab--c.|-a.|1.",
    "example|bücher|xn--bcher-kva|пример|例え|universitätsklinikum-münchen",
    ".com|.co.uk|.museum|.рф|.test|.LOCAL|.locale|.te|.1",
)
OFFSET = "||Z|z|+00:00|+05:30|+0530|-08:00|+14:00|-12:00|+24:00"
CLOCK = joined("00|03|06|11|12|17|23|24", ":00|:00|:29|:30|:59", "|:00|:00.000|:00.000001|:59.999999999|:60")
DAY = joined(
    "2024-02-27|2024-02-28|2024-02-29|2024-02-29|2024-02-30|2024-03-01|2024-03-02|1999-12-31|2031-01-01"
)
TIME = joined(CLOCK, OFFSET)
DATETIME = either(DAY, *[joined(DAY, "T|T| |t", TIME)] * 5)
DURATION = either(
    joined("||-", "P", "1Y|2M|2W|1W2D|1Y35D|0D|1D|30D|31D|1.5D|1.5W", "|||T12H|T1H30M|T0.5S"),
    joined("||-", "PT", "0S|90M|1.5H|0.25H|1H|1H30M|1H0M1S|59M59.999999S|5400S|36H|100000S|1.5H30M"),
    joined("||-", "0|1|01|36", ":00|:30|:60", ":00|:15.5"),
    joined("1 day|2 days|30 days", "|, 0:00:00|, 12:30:00|, 25:00:00"),
)
DECIMAL = either(plain_number, lambda rng: Bare(plain_number(rng)))
SCIENTIFIC = joined("|-", "1|2.5|2.50|9.99", "e|E", "0|+1|-1|-07|2|30")
UUID = joined(
    lambda rng: rng.choice(["{}", "{}", "urn:uuid:{}", "{{{}}}", "{.hex}", "{}0"]).format(
        uuid.UUID(int=rng.getrandbits(128), version=rng.choice([1, 4]))
    )
)
WORD = joined("|a|B|é|ß", "|b|C|日|1", "|c|d|Ä")
REGEX = joined(
    r"|^|(?i)|\b",
    r"[0-5]|[A-Fa-f0-9]|[\w.+-]|[^\s@]|[z-a]|(?P<year>\d)|(a(b(c)))|(?<=\$)x|\.|(|\q",
    "|+|*?|{2}|{2,10}|{10,20}|{3,2}|**",
    r"|$|(?:x)?|\Z",
)


class Access(enum.Flag):
    READ = 1
    WRITE = 2
    RUN = 8


class Dense(enum.Flag):
    A = 1
    B = 2


class Size(enum.IntEnum):
    S = 1
    M = 2
    L = 3


CASES = {
    "HttpUrl": (pydantic.HttpUrl, WEB),
    "AnyUrl": (pydantic.AnyUrl, either(WEB, HOSTLESS)),
    "WebsocketUrl": (pydantic.AnyWebsocketUrl, WEB),
    "strict URL": (configured(pydantic.AnyUrl, strict=True), either(WEB, HOSTLESS)),
    "FileUrl": (pydantic.FileUrl, joined("file://", "|server|server:80", "/a/b c.txt|/C:/é")),
    "PostgresDsn": (
        pydantic.PostgresDsn,
        joined("postgres|postgresql+asyncpg|mysql", "://", SERVER, "|,b:1", "|/db"),
    ),
    "MongoDsn": (pydantic.MongoDsn, joined("mongodb|mongodb+srv", "://", SERVER, "|,b,c", "|/db?w=1")),
    "NatsDsn": (pydantic.NatsDsn, joined("nats|ws", "://", SERVER, "|,b")),
    "RedisDsn": (pydantic.RedisDsn, joined("redis://", either(SERVER, among("")), "|/1")),
    "MariaDBDsn": (pydantic.MariaDBDsn, joined("mariadb://", either(SERVER, among("")), "|/db")),
    "IPv4Address": (ipaddress.IPv4Address, ipv4),
    "IPv6Address": (ipaddress.IPv6Address, joined(ipv6, "||%eth0")),
    "IPvAnyAddress": (pydantic.IPvAnyAddress, either(ipv4, ipv6, WORD)),
    "IPv4Interface": (ipaddress.IPv4Interface, joined(ipv4, prefix)),
    "IPvAnyInterface": (pydantic.IPvAnyInterface, joined(either(ipv4, ipv6), prefix)),
    "IPv4Network": (ipaddress.IPv4Network, joined(ipv4, prefix)),
    "IPv6Network": (ipaddress.IPv6Network, joined(ipv6, prefix)),
    "IPvAnyNetwork": (pydantic.IPvAnyNetwork, joined(either(ipv4, ipv6), prefix)),
    "time": (dt.time, TIME),
    "time in hours": (limited(dt.time, ge=dt.time(6, 30), lt=dt.time(17)), TIME),
    "time after an instant": (limited(dt.time, gt=dt.time(12, tzinfo=INDIA)), TIME),
    "time until an instant": (limited(dt.time, le=dt.time(12, tzinfo=UTC)), TIME),
    "datetime": (dt.datetime, DATETIME),
    "strict datetime": (limited(dt.datetime, strict=True), DATETIME),
    "datetime of a strict model": (configured(dt.datetime, strict=True), DATETIME),
    "NaiveDatetime": (pydantic.NaiveDatetime, DATETIME),
    "AwareDatetime": (pydantic.AwareDatetime, DATETIME),
    "datetime after noon": (limited(dt.datetime, gt=NOON), DATETIME),
    "datetime until a date": (limited(dt.datetime, le=NOON.date()), DATETIME),
    "datetime from an instant": (limited(dt.datetime, ge=NOON.replace(tzinfo=INDIA)), DATETIME),
    "datetime in a window": (
        limited(pydantic.AwareDatetime, gt=NOON.replace(hour=0, tzinfo=UTC), le=NOON.replace(tzinfo=UTC)),
        DATETIME,
    ),
    "datetime after a validator": (Annotated[dt.datetime, SAME, Field(lt=NOON)], DATETIME),
    "date": (limited(dt.date, ge=NOON.date()), DAY),
    "timedelta": (dt.timedelta, DURATION),
    "positive timedelta": (limited(dt.timedelta, gt=dt.timedelta(0)), DURATION),
    "timedelta in a range": (
        limited(dt.timedelta, ge=dt.timedelta(minutes=90), le=dt.timedelta(30)),
        DURATION,
    ),
    "timedelta around 0": (limited(dt.timedelta, gt=dt.timedelta(hours=-1), lt=dt.timedelta(1.5)), DURATION),
    "timedelta in seconds": (
        configured(limited(dt.timedelta, le=dt.timedelta(seconds=19)), ser_json_timedelta="float"),
        either(DURATION, lambda rng: Bare(plain_number(rng))),
    ),
    "Decimal": (Decimal, either(DECIMAL, SCIENTIFIC, WORD)),
    "positive Decimal": (limited(Decimal, gt=0), either(DECIMAL, SCIENTIFIC)),
    "Decimal in a range": (limited(Decimal, gt=Decimal("-2.5"), le=19.9), either(DECIMAL, SCIENTIFIC)),
    "money": (limited(Decimal, ge=0, max_digits=4, decimal_places=2), DECIMAL),
    "Decimal of three digits": (limited(Decimal, max_digits=3), DECIMAL),
    "Decimal without a whole part": (limited(Decimal, max_digits=2, decimal_places=2), DECIMAL),
    "Decimal in cents": (limited(Decimal, multiple_of=Decimal("0.01")), DECIMAL),
    "Decimal in quarters": (limited(Decimal, multiple_of=Decimal("0.25"), lt=100), DECIMAL),
    "Fraction": (Fraction, either(DECIMAL, joined("1|-22|0|a", "/3|/7|/0"))),
    "complex": (complex, either(DECIMAL, joined(plain_number, "j|+2j|-1.5e3J|+j|+2i"), among("(1+2j)"))),
    "ByteSize": (pydantic.ByteSize, either(joined("1|1.5|512", "| ", "KB|MiB|gb|b|miles"), among(7, -7))),
    "Flag": (Access, among(*range(16))),
    "Flag without gaps": (Dense, among(*range(6))),
    "UUID": (uuid.UUID, UUID),
    "UUID4": (pydantic.UUID4, UUID),
    "Path": (pathlib.Path, WORD),
    "Pattern": (re.Pattern, REGEX),
    "SecretStr": (limited(pydantic.SecretStr, min_length=2), WORD),
    "Hashable": (Hashable, among(1, "a", None, [1], {})),
    "Base64Bytes": (pydantic.Base64Bytes, encoded(base64.b64encode)),
    "Base64Bytes of a size": (limited(pydantic.Base64Bytes, min_length=2, max_length=4), base64_text),
    "Base64Str": (pydantic.Base64Str, encoded(base64.b64encode)),
    "Base64UrlStr": (pydantic.Base64UrlStr, encoded(base64.urlsafe_b64encode)),
    "bytes in Base64": (
        configured(limited(bytes, min_length=2, max_length=5), val_json_bytes="base64"),
        either(encoded(base64.urlsafe_b64encode), lambda rng: base64_text(rng).rstrip("=")),
    ),
    "bytes in hex": (
        configured(limited(bytes, max_length=3), val_json_bytes="hex"),
        encoded(base64.b16encode),
    ),
    "bytes": (limited(bytes, max_length=4), among("", "abcd", "abcde", "éé", "ééé", "日", "日本", "🦀")),
    "mostly ASCII bytes": (limited(bytes, max_length=12), among("Köln, Rom", "Köln am Rhein", "a 日 b c")),
    "bounded IntEnum": (limited(Size, ge=2), among(1, 2, 3, 4)),
    "Literal of a length": (limited(Literal["a", "bb"], min_length=2), among("a", "bb", "cc")),
    "lowered str": (Annotated[str, StringConstraints(to_lower=True, pattern="^[a-z]+$")], WORD),
    "raised str": (Annotated[str, StringConstraints(to_upper=True, max_length=2)], WORD),
    "str of a model": (configured(str, str_min_length=1, str_max_length=2, str_strip_whitespace=True), WORD),
    "int keys": (dict[int, int], keyed(joined("|-", "7|12|a", "|" + "0" * 30))),
    "bounded int keys": (
        dict[limited(int, gt=-3, le=120), int],
        keyed(lambda rng: str(rng.randint(-9, 130))),
    ),
    "float keys": (dict[float, int], keyed(lambda rng: repr(float(SCIENTIFIC(rng))))),
    "bounded float keys": (
        dict[limited(float, gt=0, le=2.5), int],
        keyed(lambda rng: repr(float(SCIENTIFIC(rng)))),
    ),
    "Decimal keys": (dict[limited(Decimal, ge=1), int], keyed(plain_number)),
    "datetime keys": (dict[dt.datetime, int], keyed(joined(DAY, "T09:30:00", "|.250000", "|Z|+05:30"))),
    "address keys": (dict[pydantic.IPvAnyAddress, int], keyed(ipv4)),
}
if zoneinfo.available_timezones():
    CASES["ZoneInfo"] = (
        zoneinfo.ZoneInfo,
        joined("Europe/Paris|UTC|America/Argentina/Salta|Mars/Base|Paris"),
    )
if importlib.util.find_spec("email_validator"):
    CASES["EmailStr"] = (pydantic.EmailStr, MAILBOX)
    CASES["short EmailStr"] = (
        limited(pydantic.EmailStr, max_length=20),
        joined("a|annabel.lee", "@example.org"),
    )
    CASES["NameEmail"] = (
        pydantic.NameEmail,
        either(MAILBOX, joined('Ann Lee |José |"Lee, Ann" |Lee, Ann |J. Lee |', "<", MAILBOX, ">")),
    )
if VERSION >= (2, 11):
    SHORT = joined("http://", "a.org|example.org|u:p@a.org:81", "|/|/abc|/abcdefgh|?q=1")
    CASES["URL of a length"] = (Annotated[pydantic.AnyUrl, pydantic.UrlConstraints(max_length=18)], SHORT)
    CASES["URL in a short field"] = (limited(pydantic.HttpUrl, max_length=18), SHORT)
    CASES["URL with letters to escape"] = (
        limited(pydantic.HttpUrl, max_length=50),
        joined("http://a.org/wiki/", "Köln|a b|日本|日本語の本"),
    )
    CASES["URL with a host"] = (
        Annotated[pydantic.AnyUrl, pydantic.UrlConstraints(host_required=True)],
        either(WEB, HOSTLESS),
    )
if VERSION >= (2, 14):
    CASES["ASCII str"] = (Annotated[str, StringConstraints(ascii_only=True, min_length=1)], WORD)
    RATIO = joined("1|2|4|-1|0|364|366", "/2|/3|/365|/1000|/10000")
    CASES["Fraction in a range"] = (limited(Fraction, gt=-0.5, le=1), either(DECIMAL, RATIO))
    CASES["positive Fraction"] = (limited(Fraction, gt=0), either(DECIMAL, joined("1|-22|0", "/3|/7")))

every_case = pytest.mark.parametrize(("output", "make"), CASES.values(), ids=CASES)


def as_json(value):
    return str(value) if isinstance(value, Bare) else dumps(value)


def is_valid(adapter, text):
    try:
        adapter.validate_json(text)
    except (ValueError, ArithmeticError, TypeError):  # Some validators let Python's own errors through.
        return False
    return True


def mutated(text, rng):
    at = rng.randrange(len(text))
    new = rng.choice(["", rng.choice(text), rng.choice("0159afxTZ:.-+/@%=, é")])
    return text[:at] + new + text[at + rng.randrange(2) :]


def is_left_to_validation(text):
    """No mask can decode Punycode."""
    return "xn--" in text.lower()


@every_case
def test_the_mask_and_pydantic_agree_on_ordinary_spellings(output, make):
    allows, adapter = judge(output), TypeAdapter(output)
    texts = {as_json(make(random.Random(seed))) for seed in seeds(300)}
    valid = {text for text in texts if is_valid(adapter, text)}
    assert valid and {text for text in texts if allows(text)} == valid


@every_case
def test_a_mutation_that_the_mask_allows_is_valid(output, make):
    allows, adapter = judge(output), TypeAdapter(output)
    generators = map(random.Random, seeds(500))
    texts = {mutated(as_json(make(rng)), rng) for rng in generators}
    allowed = {text for text in texts if allows(text) and not is_left_to_validation(text)}
    assert allowed and {text for text in allowed if not is_valid(adapter, text)} == set()


@every_case
def test_a_random_walk_is_valid(output, make):
    guide, adapter = structgen.compile(output, wordy_vocabulary()), TypeAdapter(output)
    for seed in seeds(10):
        rng = random.Random(seed)
        text = walk(guide, rng, tokens_needed(guide) + rng.choice([3, 15, 40]))
        assert is_valid(adapter, text) or is_left_to_validation(text), text


@every_case
def test_an_output_has_the_value_that_pydantic_gives_it(output, make):
    constraint, adapter = structgen.JsonSchema(output), TypeAdapter(output)
    values = [make(random.Random(seed)) for seed in seeds(60)]
    texts = [as_json(value) for value in values if is_valid(adapter, as_json(value))]
    assert texts
    for text in texts:
        # Older versions take a bare number for a Fraction at the value of its double.
        exact = json.dumps(text) if output is Fraction and text[0] != '"' else text
        assert constraint._parse(text) == adapter.validate_json(exact)
