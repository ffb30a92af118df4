"""The standard values of "format", judged by examples and by Python's own parsers."""

import datetime
import ipaddress
import json
import random
import re
import uuid
import warnings

import pytest
from support import byte_vocabulary, dumps, judge, walk

import structgen
from structgen.compilers.schema import formats

# Each format has a list of valid strings and a list of invalid ones.
EXAMPLES = {
    "date": (["2032-02-29", "2000-02-29"], ["1900-02-29", "2031-04-31", "2031-1-01", "0000-01-01"]),
    "time": (["08:30:06Z", "23:59:59.5+01:30"], ["08:30:06", "24:00:00Z", "08:30:61Z"]),
    "date-time": (
        ["1963-06-19T08:30:06.283185Z", "1963-06-19t08:30:06z"],
        ["1963-06-19", "1990-02-31T15:59:59Z"],
    ),
    "duration": (["P4DT12H30M5S", "P2W", "PT36H"], ["P", "P1YT", "P1Y2W", "P2D1Y"]),
    "email": (["a.b+c@example.com", '"a b"@x.org', "a@[127.0.0.1]"], ["a", ".a@b.c", "a..b@c.d", "a@b=c.d"]),
    "idn-email": (["실례@실례.테스트", "a@example.com"], ["2962"]),
    "hostname": (["www.example.com", "a" * 63], ["-a", "a_b", "a" * 64, "a..b", ".".join(["a" * 63] * 4)]),
    "idn-hostname": (["실례.테스트", "example.com"], ["-a", "\u302e실례"]),
    "ipv4": (["192.168.0.1"], ["256.1.1.1", "1.1.1", "01.1.1.1"]),
    "ipv6": (["::", "::1", "1:2:3:4:5:6:7:8", "::ffff:1.2.3.4"], ["1::2::3", "12345::", "1:2:3:4:5:6:7"]),
    "uri": (
        ["http://u@[::1]:80/a?b=%20#c", "urn:a:b", "mailto:a@b"],
        ["/a", "a b:c", "http://a/%zz", "http://é"],
    ),
    "uri-reference": (["/a", "a", "#f", "", "//h/p"], ["\\\\a", "#a#b"]),
    "iri": (["http://ƒøø.ßår/?∂=π"], ["/é"]),
    "iri-reference": (["/é", "#ƒ"], ["\\é"]),
    "uri-template": (["http://a/{term:1}/{+x,y*}"], ["http://a/{term", "{}"]),
    "uuid": (["2EB8AA08-aa98-11ea-b4aa-73b441d16380"], ["2eb8aa08aa9811eab4aa73b441d16380"]),
    "json-pointer": (["", "/a~0/~1/ "], ["a", "/~", "/~2"]),
    "relative-json-pointer": (["0", "1/a", "2#"], ["/a", "01", "-1"]),
    "regex": ([r"^([a-z]+|\d{2,3})*$"], ["^(abc]", "*", "a{3,1}"]),
}


def accepts_format(name):
    """A function that tells whether a string, before JSON's quoting, has a format."""
    accepts = judge({"type": "string", "format": name})
    return lambda text: accepts(dumps(text))


@pytest.mark.parametrize("name", sorted(formats.NAMES))
def test_examples(name):
    valid, invalid = EXAMPLES[name]
    assert list(filter(accepts_format(name), valid + invalid)) == valid
    negated = judge({"type": "string", "not": {"format": name}})
    assert not any(negated(dumps(text)) for text in valid)


def test_the_calendar_is_real():
    accepts = accepts_format("date")
    days = [(year, 2, 29) for year in range(1, 10_000)]
    days += [(2023, month, day) for month in range(14) for day in range(33)]
    for day in days:
        try:
            real = bool(datetime.date(*day))
        except ValueError:
            real = False
        assert accepts("{:04}-{:02}-{:02}".format(*day)) == real, day


PARSERS = {
    "date": datetime.date.fromisoformat,
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
    "uuid": uuid.UUID,
    "regex": re.compile,
    "idn-hostname": lambda text: text.encode("idna"),
}


@pytest.mark.parametrize("name", PARSERS)
def test_outputs_parse(name):
    guide, rng = structgen.compile({"type": "string", "format": name}, byte_vocabulary()), random.Random(0)
    for _ in range(200):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert PARSERS[name](json.loads(walk(guide, rng, 60))) is not None
