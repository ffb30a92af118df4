"""The backend and the processor on a real GGUF file. `test_behaviour.py` has what all backends share."""

import json
import subprocess
import sys

import jsonschema
import openai
import pytest
from support import running_server

import structgen
from structgen.cli.main import main
from structgen.guides.interface import tokens_of

pytestmark = pytest.mark.llama_cpp
SCHEMA = {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 2}


@pytest.fixture(scope="module")
def llama(gguf_file):
    import llama_cpp

    return llama_cpp.Llama(str(gguf_file), n_ctx=256, n_threads=1, verbose=False)


def test_the_vocabulary_is_that_of_transformers(llama_cpp_model, model):
    ours, theirs = tokens_of(llama_cpp_model.vocabulary), tokens_of(model.vocabulary)
    assert list(ours.texts) == list(theirs.texts) and ours.specials == theirs.specials
    assert llama_cpp_model.vocabulary.eos_token_ids[0] == model.vocabulary.eos_token_ids[0]


def test_a_processor_serves_one_call_after_another(llama):
    guide = structgen.compile(SCHEMA, structgen.Vocabulary.from_tokenizer(llama))
    processors = sys.modules["llama_cpp"].LogitsProcessorList(
        [structgen.LlamaCppLogitsProcessor(guide, llama, max_tokens=12)]
    )
    # The last prompt leaves less of the window than `max_tokens`.
    for seed, prompt in enumerate(["Two stories:", "Two stories:", "Names:", " la" * 247]):
        [choice] = llama(prompt, max_tokens=12, seed=seed, logits_processor=processors)["choices"]
        assert choice["finish_reason"] == "stop"
        jsonschema.validate(json.loads(choice["text"]), SCHEMA)
    # The backend shares the cache of that same object.
    assert (
        structgen.from_llama_cpp(llama).generate(
            "The capital of France?", structgen.Choice(["Oslo", "Paris"])
        )
        == "Paris"
    )


def test_what_can_t_work_is_refused(llama, gguf_file, tmp_path, monkeypatch):
    guide = structgen.compile(int, structgen.Vocabulary.from_tokenizer(llama))
    monkeypatch.setattr(llama, "draft_model", object())
    with pytest.raises(structgen.UsageError, match="Leave draft_model out"):
        structgen.LlamaCppLogitsProcessor(guide, llama, max_tokens=5)
    with pytest.raises(structgen.UsageError, match='backend="llama.cpp"'):
        structgen.load(gguf_file)
    with pytest.raises(structgen.ModelError, match="Give the path of a GGUF file"):
        structgen.load(tmp_path / "none.gguf", backend="llama.cpp")


def test_it_needs_no_torch(gguf_file):
    code = f"""
import sys, structgen
model = structgen.load({str(gguf_file)!r}, backend="llama.cpp")
model.respond("Go.", list[int], max_tokens=8, temperature=1.0)
assert not {{"torch", "transformers"}} & sys.modules.keys()"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_commands_extract_and_serve(gguf_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.jsonl").write_text('{"text": "Ada lives in Paris."}\n')
    (tmp_path / "schema.json").write_text('{"enum": ["Oslo", "Paris"]}')
    flags = ["--backend", "llama.cpp", "--model", str(gguf_file)]
    assert main(["extract", "in.jsonl", "--schema", "schema.json", "--out", "out.jsonl", *flags]) == 0
    assert json.loads((tmp_path / "out.jsonl").read_text())["value"] == "Paris"
    with running_server([sys.executable, "-m", "structgen", "serve", *flags]) as (url, _):
        reply = openai.OpenAI(base_url=f"{url}/v1", api_key="none").chat.completions.create(
            model=str(gguf_file),
            messages=[{"role": "user", "content": "Two stories?"}],
            response_format={"type": "json_schema", "json_schema": {"name": "s", "schema": SCHEMA}},
            max_tokens=16,
        )
    jsonschema.validate(json.loads(reply.choices[0].message.content), SCHEMA)
