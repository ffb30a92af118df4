import contextlib
import itertools
import pickle
import random
import re

import lark
import pytest
from generators import seeds
from larks import earley
from support import allowed, allowed_one_by_one, byte_vocabulary, judge, tokens_needed, walk, wordy_vocabulary

import structgen
from structgen import Choice, Grammar

TEXTS = ["".join(letters) for size in range(6) for letters in itertools.product("ab", repeat=size)]
SPACED = ["".join(letters) for size in range(5) for letters in itertools.product("ab ", repeat=size)]


def random_rules(rng):
    """Small, so that most are left-recursive, ambiguous or nullable. The same text is Lark and GBNF."""
    names = ["start", "x", "y", "z"][: rng.randint(1, 4)]

    def item(depth):
        if depth and rng.random() < 0.2:
            return f"({options(depth - 1)}){rng.choice(['', '?', '*', '+'])}"
        return rng.choice([*names, *names, '"a"', '"b"', '"a"', '"ab"']) + rng.choice([""] * 8 + ["?", "*"])

    def options(depth):
        sizes = rng.choices([0, 1, 1, 2, 2, 3], k=rng.randint(1, 3))
        return " | ".join(" ".join(item(depth) for _ in range(size)) for size in sizes)

    return {name: options(1) for name in names}


@pytest.mark.parametrize("seed", seeds(12))
def test_verdicts_on_random_grammars_equal_those_of_lark(seed):
    rng, compared = random.Random(seed), 0
    while compared < 12:
        rules, ignores = random_rules(rng), rng.random() < 0.3
        text = "".join(f"{name}: {body}\n" for name, body in rules.items()) + '%ignore " "\n' * ignores
        try:
            ours, theirs = judge(Grammar(text)), earley(text)
        except lark.GrammarError:  # it refuses an alternative that is there twice
            continue
        except structgen.ConstraintError as error:
            assert "can never finish" in str(error)
            continue
        samples = rng.sample(SPACED if ignores else TEXTS, 40)
        assert list(filter(ours, samples)) == list(filter(theirs, samples)), text
        if not ignores:
            gbnf = judge(
                Grammar("".join(f"{name} ::= {body}\n" for name, body in rules.items()), start="start")
            )
            assert list(filter(gbnf, TEXTS)) == list(filter(ours, TEXTS)), text
        guide = structgen.compile(Grammar(text), byte_vocabulary())
        assert theirs(walk(guide, rng, tokens_needed(guide) + rng.randint(0, 6))), text
        compared += 1


@pytest.mark.parametrize("seed", seeds(3))
def test_masks_of_random_grammars_equal_those_of_a_naive_matcher(seed):
    rng, compared = random.Random(seed), 0
    for _ in range(6):
        text = "".join(f"{name}: {body} | WORD\n" for name, body in random_rules(rng).items())
        guide = structgen.compile(Grammar(text + 'WORD: /[c-z][a-z]*[.,]/\n%ignore " "'), wordy_vocabulary())

        def compare(matcher, options, text=text):
            assert options == allowed_one_by_one(matcher), text

        with contextlib.suppress(structgen.LimitError):  # the most ambiguous, on tokens of 40 letters
            walk(guide, rng, tokens_needed(guide) + 3, compare)
            compared += 1
    assert compared >= 3


CALCULATOR = r"""
// As people write them.
?start: sum | NAME "=" sum -> assign
?sum: product
    | sum "+" product   -> add  # a comment
    // and one between alternatives
    | sum "-" product
?product.2: atom | product "*" atom
!atom: NUMBER | "-" atom | "(" sum ")" | "sqrt"i "(" _list{sum, ","} ")" | STRING
    | HEX ~ 2..3 "h" | ["+"] "pi"
_list{item, mark}: item (mark item)*
HEX: "a".."f"
%import common.CNAME -> NAME
%import common (NUMBER, WS, C_COMMENT, SH_COMMENT)
%import common.ESCAPED_STRING -> STRING
%extend atom: "\"\\\u00e9\n" \
    /x\/y/i
%ignore WS
%ignore C_COMMENT
%ignore SH_COMMENT
"""


def test_a_grammar_as_people_write_it_equals_lark():
    samples = [
        *[
            "1 + 2.5*(3 - -4)",
            "x_1 = SQrt(1, 2)",
            "x =",
            "1 +",
            "abh",
            "ah",
            "abcdh",
            "+pi",
            "pi",
            "",
            " 1\n",
        ],
        *['"a\\"b"', '"a" b "c"', '"a\\\\"', '"a\\\\""', '"\\é\nX/Y', "1 /* a */ + /* b */ 2"],
        *["1 /* a */ ? /* b */", "1 + # 2", "1 + # 2\n3", "1 # end", "# start\n1", "1 /**/#\n"],
    ]
    ours, theirs = judge(Grammar(CALCULATOR)), earley(CALCULATOR)
    assert list(filter(ours, samples)) == list(filter(theirs, samples))
    assert 10 < len(list(filter(ours, samples))) < len(samples) - 5
    guide = structgen.compile(Grammar(CALCULATOR), byte_vocabulary())
    for seed in seeds(30):
        assert theirs(text := walk(guide, random.Random(seed), 14)), text


def test_a_comment_runs_up_to_a_line_break_that_the_grammar_needs():
    accepts = judge(Grammar('start: ("a" "\\n")+\n%ignore /#[^\\n]*/'))
    assert [accepts(text) for text in ("a#x\na\n", "a\n#x", "#a\n", "a\n#xa\n")] == [True, True, False, False]


def test_a_dot_or_a_bracket_may_follow_a_name_in_gbnf():
    assert judge(Grammar('root ::= a.Token("z")\na ::= "x"\nToken ::= "y"'))("x-yz")


def test_gbnf():
    accepts = judge(
        Grammar(r"""
        # a comment
        root ::= item-list ("." | "\u00e9") tail{2,3}
        item-list ::= (
            item-list "," item |  # left recursion
            item
        )
        item ::= [a-c\]\x41-]+ | "\"" [^"\n]* "\"" | "#" .
        tail ::= [0-9] "x"{,1}
        """)
    )
    assert all(map(accepts, ["a]-A,b.12", '"é #"é1x2x3', "#\n.00"]))
    assert not any(map(accepts, ["d.12", "a.1", "a.1234", '"\n".12', "a,.12", "a.1xx2"]))


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ('start: "a"\n  | item\nitems: "b"', 2, 5, "item is not defined. Did you mean items?"),
        ('start: a\na: "x" b\nb: "(" b ")"', 3, 1, "can never finish"),
        ('start: ("a" | "b"\nother: "c"', 1, 18, "a ) is missing"),
        ('start: "a\n', 1, 8, "not closed"),
        ('start = "a"', 1, 7, "can't stand here"),
        ('start: "a"\nstart: "b"', 2, 1, "defined twice"),
        ("start: /a(/", 1, 8, "in this pattern"),
        ("start: /(a)\\1/", 1, 8, "back-reference"),
        ("start: /(?<!ab)c/", 1, 8, "only one character"),
        ('start: "a" /(?!b)/', 1, 12, "at least one character"),
        ("start: a\na[max_tokens=5]: /x+/", 2, 3, "max_tokens is not supported"),
        ('start: "a"\n  | @other', 2, 5, "another grammar"),
        ('start: A\nA: %regex {"substring_chars": "ab"}', 2, 4, "%regex is not supported"),
        ('start: %json {"type": }', 1, 23, "not JSON"),
        ('start: %json {"type": "text"}', 1, 8, "in this schema"),
        ('start: t{"a"}\nt{x}: x\n%extend t{y}: y y', 3, 9, "not the parameters"),
        ("start: /a(b??)*/", 1, 8, "prefers the empty text"),
        ('start: "a" & "b"', 1, 12, "only in a terminal"),
        ('%llguidance {"ignore_once": true}\nstart: "a"', 1, 1, "ignore_once is not supported"),
        ('root ::= TagDispatch(("a", b))', 1, 10, "TagDispatch is not supported"),
        ('start: A\nA: "a" A?', 2, 8, "can't hold itself"),
        ('start: A\nA: b\nb: "b"', 2, 4, "no terminal can hold it"),
        ("start: A\n%declare A", 1, 8, "definitions="),
        ("start: A\n%import .secrets.A", 2, 9, "for Grammar.from_file"),
        ("start: A\n%import common.A", 2, 16, "common has no A"),
        ('start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x x', 2, 13, "limit"),
        ('start: "a" ~ 3..2', 1, 14, "out of order"),
        ('root ::= "a" b', 1, 14, "b is not defined"),
        ('root ::= root "a"', 1, 1, "can never finish"),
        ("root ::= [z-a]", 1, 10, "out of order"),
        ('root ::= "a"\n\nb ::= ("b" ]', 3, 12, "can't stand here"),
        ('root ::= "\\d"', 1, 10, "not an escape"),
    ],
)
def test_an_error_has_its_line_and_column(text, line, column, words):
    with pytest.raises(structgen.StructgenError, match=f"line {line}, column {column}\n") as caught:
        structgen.check(Grammar(text))
    assert words in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "start: " + "(" * 5000 + '"a" "b"?' + ")+" * 5000,
        "start: T40\n" + "".join(f"T{n + 1}: T{n} T{n}\n" for n in range(40)) + 'T0: "a"',
        'start: "a"' + " " * 200_000,
        "start: "
        + " ".join(f"U{n}" for n in range(999))
        + "".join(f"\nU{n}: T" for n in range(999))
        + f'\nT: "{"a" * 9999}"',
        "start: r0\n"
        + "".join(
            f"r{i}: 'a' | " + " | ".join(f"r{j} A" for j in range(120)) + "\n" for i in range(120)
        ).replace("'", '"')
        + 'A: "a"',
    ],
    ids=["nesting", "terminals that double", "size", "many terminals", "tangled left recursion"],
)
def test_a_limit_is_named(text):
    with pytest.raises(structgen.LimitError, match="limit"):
        structgen.check(Grammar(text))


def test_an_ambiguous_expression_keeps_one_state_however_long_it_gets():
    grammar = Grammar('start: e\ne: e "+" e | e "*" e | "-" e | "(" e ")" | /[0-9]/')
    guide = structgen.compile(grammar, byte_vocabulary())
    state, states = guide.initial_state, set()
    for byte in b"1+-2*(3+4*-5)*" * 200:
        states.add(state := guide.get_next_state(state, byte))
    assert len(states) < 20


def test_parses_that_stay_open_share_their_stacks():
    """Unshared, they pass the work limit within 60 operands."""
    grammar = Grammar('start: e\ne: e "+" t | t "+" e | t\nt: t "*" t | e "-" e | "a"')
    matcher = structgen.compile(grammar, byte_vocabulary()).matcher()
    assert all(map(matcher.advance, b"a+a*a-" * 100 + b"a")) and matcher.is_complete


def test_definitions_take_the_place_of_rules_and_terminals():
    text = 'start: NAME "=" value\nNAME: /[a-z]+/\n%declare value\n%ignore " "'
    grammar = Grammar(text, definitions={"NAME": Choice(["x", "y"]), "value": list[int]})
    for copy in (grammar, pickle.loads(pickle.dumps(grammar))):
        assert [*map(judge(copy), ["x = [1, 2]", "z = [1]", 'y = ["a"]'])] == [True, False, False]
    with pytest.raises(structgen.ConstraintError, match="'NAMES', which it never names"):
        structgen.check(Grammar(text, definitions={"NAMES": "x", "value": "1"}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_an_editor_saves_it(tmp_path, encoding):
    path = tmp_path / "words.lark"
    path.write_bytes('start: "é"\r\n  | "b"\r\n'.encode(encoding))
    assert allowed(structgen.compile(Grammar.from_file(path), byte_vocabulary()).matcher()) == [0x62, 0xC3]
    path.write_text("start: b")
    with pytest.raises(structgen.ConstraintError, match=re.escape(f"{path}: at line 1")):
        structgen.check(Grammar.from_file(path))
