"""Terminals that depend on the text around them. Lark's LALR parser and `re` are the oracles."""

import itertools
import random
import re

import pytest
from generators import seeds
from larks import lalr
from support import allowed_one_by_one, byte_vocabulary, judge, tokens_needed, walk, wordy_vocabulary

import structgen
from structgen import Concat, Grammar

TEXTS = ["".join(letters) for size in range(6) for letters in itertools.product("ab1 ", repeat=size)]
TERMINALS = [
    '"a"',
    '"b"',
    '"ab"',
    '"aba"',
    '"a b"',
    '"1"',
    '"A"i',
    "/[ab]+/",
    "/[ab][ab1]*/",
    "/1+/",
    "/a|ab/",
]
TERMINALS += [
    "/a+b?/",
    "/1+(a1+)?/",
    "/a.*?b/",
    "/b(?!1)/",
    r"/a\b/",
    r"/\bb/",
    '"a" | "ab" | "1"+',
    "/a[ab]/",
]


def random_automaton(rng):
    """Each rule goes on with one other rule, so Lark merges no contexts and has no conflicts."""
    bodies, rules = rng.sample(TERMINALS, 4), ["start", "x", "y"]
    lines = [f"T{number}{rng.choice(['', '', '', '.2'])}: {body}" for number, body in enumerate(bodies)]
    for rule in rules:
        used = rng.sample(range(4), rng.randint(1, 3))
        options = [f"T{used[0]}", *(f"T{number} {rng.choice(rules)}" for number in used[rng.randint(0, 1) :])]
        lines.append(f"{rule}: {' | '.join(options)}")
    return "\n".join(lines) + rng.choice(["", '\n%ignore " "', "\n%ignore / +/"])


@pytest.mark.parametrize("seed", seeds(6))
def test_verdicts_and_walks_agree_with_lark_s_contextual_lexer(seed):
    rng, accepted = random.Random(seed), 0
    for _ in range(20):
        text = random_automaton(rng)
        grammar, theirs = Grammar(text, lexer="longest"), lalr(text)
        valid = list(filter(theirs, TEXTS))
        assert list(filter(judge(grammar), TEXTS)) == valid, text
        accepted += len(valid)
        if valid:
            guide = structgen.compile(grammar, byte_vocabulary())
            assert tokens_needed(guide) <= len(valid[0]) + 1, text
            assert theirs(walk(guide, rng, tokens_needed(guide) + rng.randint(0, 8))), text
    assert accepted > 100


def random_pattern(rng, depth=2):
    if not depth or rng.random() < 0.2:
        return rng.choice(["a", "b", "[ab]", ".", "1"])
    first, second = random_pattern(rng, depth - 1), random_pattern(rng, depth - 1)
    repeated = rng.choice(["a", ".", "[ab]", "(?:ab|a)", "(?:1.|[^b])"]) + rng.choice(
        ["*", "+", "?", "{1,2}"]
    )
    looks = [f"(?={second})", f"(?!{second})", r"\b"]
    return rng.choice(
        [
            first + second,
            f"(?:{first}|{second})",
            f"{repeated}?{first}",
            first + repeated,
            first + rng.choice(looks),
        ]
    )


@pytest.mark.parametrize("seed", seeds(4))
def test_a_terminal_takes_what_re_matches(seed):
    rng = random.Random(seed)
    for _ in range(25):
        pattern = random_pattern(rng, 3)
        accepts = judge(Grammar(f"start: T REST?\nT: /{pattern}/\nREST: / [ab1 ]*/", lexer="longest"))
        for text in TEXTS:
            found = re.match(pattern, text)
            assert accepts(text) == bool(found and text[found.end() :][:1] in ("", " ")), (pattern, text)


PROGRAM = r"""
start: statement+
statement: "let" NAME "=" sum ";" | "if" sum block ("else" block)? | "print"i sum ";"
block: "{" statement* "}"
sum: sum ("+" | "<" | "<=") atom | atom
atom: NAME | NUMBER | STRING | "(" sum ")" | "not" atom | NAME "(" [sum ("," sum)*] ")"
NAME: /[^\W\d]\w*/
%import common (NUMBER, WS, CPP_COMMENT, C_COMMENT)
%import common.ESCAPED_STRING -> STRING
%ignore WS
%ignore CPP_COMMENT
%ignore C_COMMENT
"""


def test_a_language_has_exact_masks_and_every_walk_parses():
    grammar, theirs = Grammar(PROGRAM, lexer="longest"), lalr(PROGRAM)
    samples = [
        "let é=1.5e3<=not_a;",
        "let a = not;",
        "let not = not a; // x",
        "if a{}elseif",
        "PRINT1;",
        "let a=1 2;",
    ]
    assert (
        [*map(judge(grammar), samples)] == [*map(theirs, samples)] == [True, False, True, False, True, False]
    )
    guide = structgen.compile(grammar, wordy_vocabulary())

    def compare(matcher, options):
        assert options == allowed_one_by_one(matcher)

    for seed in seeds(20):
        text = walk(
            guide, random.Random(seed), tokens_needed(guide) + seed, compare if seed % 5 == 0 else None
        )
        assert theirs(text), text


@pytest.mark.parametrize(
    ("text", "valid", "invalid"),
    [
        ('start: "x" /(a.*?b)*/ "c"', ["xc", "xabc"], ["xac"]),
        (
            "start: V V\nV: ESCAPED_STRING | INT\n%import common (ESCAPED_STRING, INT)",
            ["12", '"a"1'],
            ['"a"b"1'],
        ),
        ("start: /.+?: .+/", ["Host: a: b"], ["Host: "]),
        ('start: T ("," T)*\n' + r'T: /"(\\.|[^"])*?"/', [r'"a\"b","c"', r'"a\"'], [r'"a\","b"', '"a"b"']),
        ('start: N+\nN: /[1-9]/ | "0" /(?![0-9])/', ["10", "0"], ["01"]),
        (r"start: /if\b/ /[a-z]+/ /\bthen/" + '\n%ignore " "', ["if a then"], ["ifa then", "if athen"]),
        (r"start: /a(?=;)/ /[;,]/?" + "\n%ignore /#[^\\n]*/", ["a;", "a;#,"], ["a", "a,", "a#;", "#a;"]),
    ],
)
def test_lazy_repeats_and_edges_need_no_lexer_of_one_s_own(text, valid, invalid):
    accepts = judge(Grammar(text))
    assert [*filter(accepts, valid + invalid)] == valid


def test_a_keyword_stays_apart_from_a_name_where_lark_merges_two_contexts():
    text = 'start: flag "class"i NAME "{" flag NAME "}"\nflag: "+" | "-"\nNAME: /[a-z]+/\n%ignore " "'
    samples = ["+class a{-b}", "+classa{-b}", "+CLASSa{-b}"]
    ours = judge(Grammar(text, lexer="longest"))
    assert [*map(ours, samples)] == [*map(lalr(text), samples)] == [True, False, True]


@pytest.mark.parametrize(
    "text",
    [
        'start: "a" " " "b" | "b" "a"\n%ignore / +/',
        'start: "a" X "b"\nX: " "\n%ignore " "',
        'start: "1" /[ab ]+/ | "1" "1"\n%ignore " "',
        'start: "ab"+ /a.*?1/',
    ],
)
def test_terminals_that_overlap_with_ignored_text_or_stay_undecided(text):
    grammar = Grammar(text, lexer="longest")
    assert tokens_needed(structgen.compile(grammar, byte_vocabulary())) < 6
    assert [*filter(judge(grammar), TEXTS)] == [*filter(lalr(text), TEXTS)] != []


def test_a_grammar_with_a_lexer_has_parts_and_is_one():
    grammar = Grammar(
        'start: NAME value\nNAME: /[a-z]+/\n%ignore " "', definitions={"value": bool}, lexer="longest"
    )
    accepts = judge(Concat(grammar, "x"))
    assert [*map(accepts, ["a truex", "atruex", "a 1x"])] == [True, False, False]


def test_a_lexer_is_refused_where_it_can_t_work():
    with pytest.raises(structgen.UsageError, match="GBNF has no terminals"):
        structgen.check(Grammar('root ::= "a"', lexer="longest"))
    with pytest.raises(structgen.UnsatisfiableError):
        structgen.compile(Grammar("start: A A\nA: /a+/", lexer="longest"), byte_vocabulary())
