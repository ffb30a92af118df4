"""The real chat templates of installed packages, and scripted models that have one."""

import functools
import re

import numpy as np
from scripted import Script, model_of
from support import EOS, SINGLE_BYTES, package_file

import structgen

# Whatever looks like this in a template or a reply is a special token of the made-up vocabularies.
TAG = re.compile(
    r"<\|[\w\"]+\|?>|<\w+\|>|<｜[\w▁]+｜>|｜DSML｜|\[/?[A-Z_]{4,}\]|</?(?:think|tool_call|arg_key|arg_value)>"
)
PIECES = [
    b'{"name"',
    b'": "',
    b'"}',
    b"}}",
    b"\n\n",
    b"</",
    b">\n",
    b"parameter",
    b"', ",
    b"=[",
    b")]",
    b"\n</",
]


@functools.cache
def template(name):
    """One of TRL's copies, or one that mistral-common makes for a version of its tokenizer."""
    if not name.startswith("mistral_common_"):
        return package_file("trl", f"chat_templates/{name}.jinja").read_text("utf-8")
    from mistral_common.integrations.chat_templates.chat_templates import generate_chat_template
    from mistral_common.tokens.tokenizers.base import TokenizerVersion

    version = TokenizerVersion(name.removeprefix("mistral_common_"))
    return generate_chat_template(False, version, False, False, False, None, False, True, None, None, None)


def render(name, messages, **variables):
    from transformers.utils.chat_template_utils import render_jinja_template

    settings = {"add_generation_prompt": True, "bos_token": "<s>", "eos_token": "</s>", **variables}
    return render_jinja_template([messages], chat_template=template(name), **settings)[0][0]


class ChatScript(Script):
    """A script under a real template. Its tags are special tokens, of which `end` ends a reply."""

    def __init__(self, name, answers="", end="<|end of reply|>", has_specials=True):
        super().__init__({answers: 1} if isinstance(answers, str) else answers)
        self.name, self.chat_template, self.has_chats = name, template(name), True
        tags = sorted({*TAG.findall(self.chat_template)} - {end}) if has_specials else []
        self.specials = {tag: EOS + number for number, tag in enumerate([end, *tags])}
        tokens = [*SINGLE_BYTES, *[None] * len(self.specials), *PIECES]
        self.vocabulary = structgen.Vocabulary(tokens, EOS, special_tokens=self.specials)
        self.noise = np.full(len(tokens), 1e-9)
        self.noise[[*b'"]}', EOS]] *= 2

    def encode(self, text, add_special_tokens=False):
        pieces = re.split(f"({'|'.join(map(re.escape, self.specials))})", text)
        return [
            t
            for piece in pieces
            for t in ([self.specials[piece]] if piece in self.specials else piece.encode())
        ]

    def render_chat(self, messages, variables):
        return render(self.name, messages, **variables)


def chat_model(name, answers="", **options):
    return model_of(ChatScript(name, answers, **options), context_window=20_000)
