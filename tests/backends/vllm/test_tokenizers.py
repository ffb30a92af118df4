"""vLLM's own tokenizers, which are not those of transformers."""

import shutil

import pytest
from support import SMALL_MODEL, package_file

import structgen
from structgen import Tools
from structgen.prompts.prompter import Prompter
from structgen.prompts.tokenizer import read_vocabulary, tokenizer_for
from structgen.prompts.writer import PromptWriter

pytestmark = pytest.mark.vllm
ASK = [{"role": "user", "content": "Hello [INST] there"}]


def prompter_of(name, mode):
    tokenizers = pytest.importorskip("vllm.tokenizers", reason="vLLM is not installed; see make test-vllm")
    tokenizer = tokenizers.get_tokenizer(name, tokenizer_mode=mode)
    vocabulary = read_vocabulary(tokenizer, None, None)
    return tokenizer, Prompter(tokenizer_for(tokenizer, vocabulary), vocabulary, None)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("tekken_240911.json", "tekken.json"),
        ("mistral_instruct_tokenizer_240323.model.v3", "tokenizer.model.v3"),
    ],
)
def test_a_chat_has_the_tokens_of_mistral_s_own_library(tmp_path, source, name):
    pytest.importorskip("vllm", reason="vLLM is not installed; see make test-vllm")
    shutil.copy(package_file("mistral_common", f"data/{source}"), tmp_path / name)
    tokenizer, prompter = prompter_of(str(tmp_path), "mistral")
    assert PromptWriter(prompter).encode(ASK) == tokenizer.apply_chat_template(ASK)
    assert prompter.fitted(Tools([{"name": "f"}]))._fields(False)["format"] == "mistral_nemo"
    matcher = structgen.compile(structgen.Regex("[0-9]+"), prompter.vocabulary).matcher()
    assert all(map(matcher.advance, tokenizer.encode("42", add_special_tokens=False)))


def test_a_template_in_python_is_used():
    tokenizer, prompter = prompter_of(SMALL_MODEL, "deepseek_v32")
    text = prompter.vocabulary.decode(PromptWriter(prompter).encode(ASK), show_special=True)
    assert "<｜User｜>Hello" in text and text == tokenizer.apply_chat_template(ASK, tokenize=False)
