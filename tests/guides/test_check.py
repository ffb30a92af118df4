import pytest

import structgen
from structgen import Choice, JsonSchema, Regex

ORDER = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "pattern": "^[A-Z]+$", "description": "Upper case"},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}, "maxItems": 2},
        "due on": {"anyOf": [{"type": "null"}, {"type": "string", "format": "date"}]},
    },
    "required": ["id"],
    "additionalProperties": False,
    "$defs": {"line": {"properties": {"qty": {"type": "integer", "maximum": 9, "format": "int32"}}}},
}


@pytest.mark.parametrize(
    ("before", "after", "path", "keyword"),
    [
        ('{"id": "A', 'é"}', "$.id", "pattern"),
        ('{"id": ', "7}", "$.id", "type"),
        ("{", "}", "$", "required"),
        ('{"id": "A", "', 'x": 1}', "$", "additionalProperties"),
        ('{"id": "A", "lines": [{}, {"qty": 1', "0}]}", "$.lines[1].qty", "maximum"),
        ('{"id": "A", "lines": [{}, {}', ", {}]}", "$.lines", "maxItems"),
        ('{"id": "A", "due on": "2023-02-2', '9"}', '$["due on"]', "anyOf"),
        ('{"', 'lines": [], "id": "A"}', "$", None),
        ('{"id": "A', "", "$.id", None),
    ],
)
def test_a_rejection_has_its_position_path_and_keyword(before, after, path, keyword):
    verdict = structgen.check(ORDER, before + after)
    assert not verdict
    assert (verdict.position, verdict.path, verdict.keyword) == (len(before), path, keyword)


def test_the_message():
    assert str(structgen.check(ORDER, '{\n  "id": "Ab"\n}')) == (
        "rejected at line 2, column 11\n"
        '    "id": "Ab"\n'
        """            ^ expected '"' or 'A' to 'Z', as in '"}'\n"""
        """"pattern" fails at $.id: 'Ab' does not match '^[A-Z]+$'"""
    )
    assert "key_order" in str(structgen.check(ORDER, '{"lines": [], "id": "A"}'))


def test_positions_count_characters():
    assert structgen.check(Choice(["日本語"]), "日本語").valid
    verdict = structgen.check(Choice(["日本語"]), "日本誤")
    assert (verdict.position, verdict.path) == (2, None) and "'語'" in verdict.expected
    assert structgen.check(Regex(".*"), "a\ud800").position == 1
    assert structgen.check(Regex("a"), "ab").expected == "the end of the text"


def test_without_a_text_it_reports_each_keyword():
    report = structgen.check(JsonSchema(ORDER | {"patternProperties": {r"(a)\1": {}}}, unsupported="relax"))
    assert ("#/$defs/line/properties/qty", "maximum", "") in report.enforced
    assert [keyword.name for keyword in report.relaxed] == ["patternProperties", "additionalProperties"]
    assert "patternProperties" not in [keyword.name for keyword in report.enforced]
    assert [keyword.name for keyword in report.annotations] == ["description", "format"]
    assert "'int32' is not a standard format" in str(report)


def test_a_keyword_that_the_draft_ignores_is_reported():
    report = structgen.check(
        {"$schema": "http://json-schema.org/draft-04/schema#", "const": 1, "maxlength": 2}
    )
    assert [str(keyword) for keyword in report.annotations] == [
        '"const" at #: the schema\'s draft has no such keyword',
        '"maxlength" at #: it is not a standard keyword',
    ]
