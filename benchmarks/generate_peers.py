"""transformers' own `generate`, free or with XGrammar, as the benchmarks of whole calls run it."""

import json

import transformers
import xgrammar


class RewindingProcessor(transformers.LogitsProcessor):
    """XGrammar for one sequence. Its own processor can't take back the guesses of a prompt lookup."""

    def __init__(self, grammar, prompt_length):
        self._matcher, self._prompt_length, self._taken = xgrammar.GrammarMatcher(grammar), prompt_length, []
        self._mask = xgrammar.allocate_token_bitmask(1, grammar.tokenizer_info.vocab_size)

    def __call__(self, input_ids, scores):
        tokens = input_ids[0, self._prompt_length :].tolist()
        while self._taken != tokens[: len(self._taken)]:
            self._matcher.rollback(1)
            self._taken.pop()
        for token in tokens[len(self._taken) :]:
            # The scores after a wrong guess are never used.
            if self._matcher.is_terminated() or not self._matcher.accept_token(token):
                return scores
            self._taken.append(token)
        if not self._matcher.is_terminated():
            self._matcher.fill_next_token_bitmask(self._mask)
            scores = scores.clone()
            xgrammar.apply_token_bitmask_inplace(scores, self._mask.to(scores.device))
        return scores


def compiled(model, tokenizer, schema, whitespace):
    tokens = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=model.config.vocab_size)
    return xgrammar.GrammarCompiler(tokens).compile_json_schema(
        json.dumps(schema), any_whitespace=whitespace == "flexible"
    )


def generate(model, tokenizer, prompts, max_tokens, grammar=None, lookup=None):
    """The greedy texts for one batch. `lookup` is the length of a guess, and needs a batch of one."""
    inputs = tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(model.device)
    width, processors = inputs["input_ids"].shape[1], []
    if grammar:
        own = RewindingProcessor(grammar, width) if lookup else xgrammar.contrib.hf.LogitsProcessor(grammar)
        processors.append(own)
    output = model.generate(
        **inputs,
        logits_processor=processors,
        max_new_tokens=max_tokens,
        do_sample=False,
        prompt_lookup_num_tokens=lookup,
    )
    return tokenizer.batch_decode(output[:, width:], skip_special_tokens=True)


def value_of(text):
    """An answer that is no JSON object has no right field."""
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
