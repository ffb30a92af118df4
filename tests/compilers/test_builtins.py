"""Random walks through each built-in grammar and pattern, judged by a parser that is not ours."""

import ast
import csv
import datetime
import email.headerregistry
import io
import ipaddress
import json
import random
import sqlite3
import urllib.parse

import pytest
from generators import seeds
from support import judge, tokens_needed, vocabulary_with, walk

import structgen
from structgen import Grammar, Regex

KEYWORDS = "select from where group by having order limit join left on using as in is not null and or between"
KEYWORDS += " like case when then else end cast exists union with distinct desc nulls first offset count(*)"
VOCABULARY = vocabulary_with(*[form.format(word) for word in KEYWORDS.split() for form in ("{} ", " {} ")])


def parse_sql(text):
    try:
        sqlite3.connect(":memory:").execute(f"explain {text}")
    except sqlite3.OperationalError as error:  # a missing table is no matter of syntax
        assert not any(sign in str(error) for sign in ("syntax", "incomplete", "unrecognized", "should come"))


def parse_csv(text):
    assert all(csv.reader(io.StringIO(text, newline=""), strict=True))


def parse_url(text):
    parts = urllib.parse.urlsplit(text)
    assert parts.hostname and parts.port != 0


def parse_version(text):
    numbers = text.partition("+")[0].partition("-")[0].split(".")
    assert [str(int(number)) for number in numbers] == numbers and len(numbers) == 3


CASES = {
    "json": (
        Grammar,
        json.loads,
        ['{"a": [1, -2.5e3, null],\n  "b": {}}', '"\\u00e9"'],
        ["[1,]", "01", '"\n"'],
    ),
    "arithmetic": (Grammar, lambda t: ast.parse(t, mode="eval"), ["1 + 2*(3.5 - -4) ** 2"], ["1 +", "007"]),
    "csv": (Grammar, parse_csv, ['a,"b ""c""\n",\r\n,1\n'], ['a"b', '"a"b', "a\n\nb"]),
    "sql": (
        Grammar,
        parse_sql,
        [
            "SELECT c.name, COUNT(*) AS n FROM customers c LEFT JOIN orders AS o ON o.customer = c.id\n"
            "WHERE o.total > (SELECT AVG(total) FROM orders) AND c.city NOT IN ('Oslo', 'O''Fallon')\n"
            "GROUP BY c.name HAVING SUM(o.total) >= 10.5 ORDER BY n DESC LIMIT 3;",
            " SELECT CAST(a AS DECIMAL(10, 2)) AS 'Total', count( * ) \r\n\tFROM [a b] FULL OUTER JOIN u ;\n",
            "with t as (select 1 as x) select * from t where exists (select 1) union select ask - -1 from u",
        ],
        ["select", "select from from t", "select 1--1", "drop table t", "select 1; select 2", "selecta"],
    ),
    "email": (
        Regex,
        lambda t: email.headerregistry.Address(addr_spec=t),
        ["a.b+c@x.org"],
        ["a..b@x.org", "a@x"],
    ),
    "url": (Regex, parse_url, ["https://example.org:8080/a%20b?q=1#c"], ["http://x.org:70000", "x.org"]),
    "date": (Regex, datetime.date.fromisoformat, ["2024-02-29"], ["2023-02-29"]),
    "ip": (Regex, ipaddress.ip_address, ["::1", "127.0.0.1"], ["1.2.3.256"]),
    "ipv4": (Regex, ipaddress.IPv4Address, ["127.0.0.1"], ["::1"]),
    "ipv6": (Regex, ipaddress.IPv6Address, ["::1"], ["127.0.0.1"]),
    "semver": (Regex, parse_version, ["1.0.0-rc.1+build.5"], ["1.0", "01.0.0", "1.0.0-01"]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_builtin(name):
    kind, parse, valid, invalid = CASES[name]
    accepts, guide = judge(kind.builtin(name)), structgen.compile(kind.builtin(name), VOCABULARY)
    assert list(filter(accepts, valid + invalid)) == valid
    for seed in seeds(300 if name == "sql" else 60):
        rng = random.Random(seed)
        parse(walk(guide, rng, tokens_needed(guide) + rng.randint(0, 80)))


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(structgen.UsageError, match="'csv', 'json', 'sql'"):
        Grammar.builtin("../sql")
