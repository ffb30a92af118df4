"""A run over a folder of documents: without the extra, with a model, and from an older log."""

import json
import sys

import pytest
from sample_documents import docx_of, mail_of, paragraph, pdf_of, rows_of
from scripted import scripted_model

import structgen
from structgen.extraction import log_format, to_file
from structgen.extraction.journal import Journal
from structgen.extraction.plan import Plan
from structgen.extraction.rows import Template

# A warning that a test does not expect makes it fail.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def without_the_extra(monkeypatch):
    for module in list(sys.modules):
        if module.startswith(("bs4.", "docx.", "inscriptis.", "lxml.")):
            monkeypatch.setitem(sys.modules, module, None)
    for module in ("pypdf", "docx", "bs4", "inscriptis", "lxml"):
        monkeypatch.setitem(sys.modules, module, None)


@pytest.fixture
def folder(tmp_path):
    files = {
        "a.eml": bytes(mail_of("<p>Café</p>", subtype="html", cte="base64")),
        "b.html": b"<p>Web</p>",
        "c.pdf": pdf_of("Paper"),
        "d.docx": docx_of(paragraph("Word")),
        "e.txt": b"Plain",
        "~$d.docx": b"\x05Meyer\0M\0e",
    }
    (tmp_path / "in").mkdir()
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    return tmp_path / "in"


def test_without_the_extra_html_is_raw_and_the_others_name_the_extra(folder, without_the_extra):
    with pytest.warns(UserWarning, match='raw markup. Install structgen with its "documents" extra') as given:
        mail, page, paper, word, _ = rows_of(folder)
    assert len(given) == 1
    assert (mail["text"], page["text"]) == ("Subject: Order\n\n<p>Café</p>", "<p>Web</p>")
    assert all('"documents" extra' in row.error for row in (paper, word))


def test_the_model_is_shown_the_text_of_each_document(folder):
    model = scripted_model("7")
    records = list(structgen.extract(model, folder, int, instruction="<<{text}>>"))
    names = ["a.eml", "b.html", "c.pdf", "d.docx", "e.txt"]
    assert [(record.id, record.value) for record in records] == [(name, 7) for name in names]
    for text in ("Subject: Order\n\nCafé", "Web", "Paper", "Word", "Plain"):
        assert any(f"<<{text}>>" in prompt for prompt in model.script.prompts)


def extract(folder, out, stop_at=None):
    """Runs a stand-in for a model, whose value is its prompt. Returns the records that this run made."""
    made = []

    def work(tasks):
        for task in tasks:
            if task.id == stop_at:
                raise KeyboardInterrupt
            made.append({"id": task.id, "value": task.prompt, "error": task.error, "finish_reason": "stop"})
            yield made[-1]

    to_file.run(work, "a model", folder, Plan(str, Template("", "text"), {}), out, to_file.RunOptions())
    return made


def extract_in_format(version, *arguments, **options):
    """Stands in for a release that writes this format, and knows no documents."""
    with pytest.MonkeyPatch.context() as patch:
        keys = {number: log_format.KEYS_ADDED[number] for number in range(1, version + 1)}
        patch.setattr(log_format, "KEYS_ADDED", keys)
        write = Journal.add

        def add_without_later_keys(journal, row_digest, record):
            write(journal, row_digest, {key: record[key] for key in log_format.record_keys(version)})

        patch.setattr(Journal, "add", add_without_later_keys)
        patch.setattr("structgen.extraction.inputs.legacy.format_of", lambda file, name: None)
        return extract(*arguments, **options)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_run_from_before_documents_goes_on_reading_its_input_the_old_way(folder, tmp_path, version, name):
    with pytest.raises(KeyboardInterrupt):
        extract_in_format(version, folder, tmp_path / name, stop_at="b.html")
    with pytest.warns(UserWarning, match="begun before structgen could read documents"):
        made = extract(folder, tmp_path / name)
        assert extract(folder, tmp_path / name) == []
    assert [(record["id"], record["value"]) for record in made] == [
        ("b.html", "<p>Web</p>"),
        ("c.pdf", ""),
        ("d.docx", ""),
        ("e.txt", "Plain"),
        ("~$d.docx", ""),
    ]


@pytest.mark.parametrize("stop_at", ["a.eml", "c.pdf"], ids=["no row was done", "the output was deleted"])
def test_an_old_log_without_results_does_not_keep_documents_from_being_read(folder, tmp_path, stop_at):
    out = tmp_path / "out.jsonl"
    with pytest.raises(KeyboardInterrupt):
        extract_in_format(3, folder, out, stop_at=stop_at)
    if stop_at == "c.pdf":
        out.unlink()
    with pytest.raises(KeyboardInterrupt):
        extract(folder, out, stop_at="c.pdf")
    extract(folder, out)
    values = [json.loads(line)["value"] for line in out.read_text().splitlines()]
    assert values == ["Subject: Order\n\nCafé", "Web", "Paper", "Word", "Plain"]
