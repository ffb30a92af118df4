"""A stand-in for TensorRT-LLM that calls hooks as its source and docs say, over a real transformers model.

It is no TensorRT-LLM: it shows that we keep the contract as we have read it.
"""

import asyncio
import copy
import functools
import inspect
import itertools
import pickle
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import pydantic
import torch
import transformers
from packaging.version import Version

from structgen.backends.transformers.choice import forward_for
from structgen.decoding.forward import Feed

__version__ = "1.3.0"
PADDING = 64
_request_ids = itertools.count(2048)


class Network:
    def __init__(self, name):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        self._forward, self._pasts = forward_for(self.model, 1, 0), {}

    def logits(self, sequences):
        """Padded with columns that would win every choice."""
        feeds = [Feed(None, tokens, len(tokens), 1) for tokens in sequences]
        results = self._forward.run(feeds)
        logits, pasts = torch.stack([fed.rows[0].values for fed in results]), [fed.past for fed in results]
        self._pasts = dict(enumerate([*pasts, *self._pasts.values()][:64]))  # which keeps their prefixes
        return torch.nn.functional.pad(logits, (0, PADDING), value=1e4)


@dataclass(eq=False)
class Request:
    prompt: list
    max_tokens: int
    beams: int = 1
    client_id: int | None = None

    def __post_init__(self):
        self.id, self.live, self.ended = next(_request_ids), [(0.0, [])], []

    def token_ids(self):
        """At prefill there is one row of logits, but a list for each beam."""
        rows = [self.prompt + tokens for _, tokens in self.live]
        return rows + rows[:1] * (self.beams - len(rows))

    def take(self, logits, end):
        scores = logits.log_softmax(-1) + torch.tensor([[score] for score, _ in self.live])
        assert not scores.isnan().any(), "a row was masked whole"
        best = scores.flatten().topk(self.beams)
        grown = [
            (score, [*self.live[at // logits.shape[1]][1], at % logits.shape[1]])
            for score, at in zip(best.values.tolist(), best.indices.tolist(), strict=True)
            if score > -torch.inf
        ]
        self.live = [beam for beam in grown if beam[1][-1] != end and len(beam[1]) < self.max_tokens]
        self.ended += [beam[1] for beam in grown if beam not in self.live]


def run(network, requests, hook, *, backend="tensorrt", batched=False, chunks=2):
    """In-flight batching with a hook of either form. Each request joins a step after the one before."""
    for step in itertools.count(1):
        live = [request for request in requests[:step] if request.live]
        if not live and step > len(requests):
            break
        rows = [network.logits([r.prompt + tokens for _, tokens in r.live]) for r in live]
        if backend == "tensorrt":
            views, stream = [logits[None] for logits in rows], 0x5EED
        else:
            rows = [logits[:, :-PADDING] for logits in rows]
            views, stream = [logits[:, None] for logits in rows], None
        calls = [(r.id, view, r.token_ids(), r.client_id) for r, view in zip(live, views, strict=True)]
        # The earlier chunks of a prefill, whose logits are dropped.
        early = [(i, view.clone(), *rest) for i, view, *rest in calls if i == requests[:step][-1].id]
        for group in [early] * (chunks - 1 if step <= len(requests) else 0) + [calls]:
            if batched and group:
                ids, logits, token_ids, clients = map(list, zip(*group, strict=True))
                assert hook(ids, logits, token_ids, stream, clients) is None
            for request_id, logits, token_ids, client in () if batched else group:
                assert hook(request_id, logits, token_ids, stream, client) is None
        for request, logits in zip(live, rows, strict=True):
            request.take(logits, network.tokenizer.eos_token_id)
    return [request.ended for request in requests]


@dataclass
class SamplingParams:
    max_tokens: int = 32
    min_tokens: int | None = None
    n: int = 1
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    seed: int | None = None
    stop_token_ids: list | None = None
    ignore_eos: bool = False
    detokenize: bool = True
    logits_processor: Any = None


class KvCacheConfig(pydantic.BaseModel):
    use_kv_cache_manager_v2: bool | str = "auto"


llmapi = SimpleNamespace(KvCacheConfig=KvCacheConfig)
DEFAULTS = {
    "disable_overlap_scheduler": False,
    "enable_chunked_prefill": False,
    "kv_cache_config": KvCacheConfig(),
    "max_batch_size": 8,
    "max_num_tokens": 8192,
    "max_seq_len": None,
    "scheduler_config": SimpleNamespace(capacity_scheduler_policy="GUARANTEED_NO_EVICT"),
    "speculative_config": None,
}
network_of = functools.cache(Network)


class LLM:
    """The LLM API on the PyTorch backend. It stands for a model for which "auto" is the cache manager V2."""

    def __init__(self, model, **settings):
        assert settings.keys() <= DEFAULTS.keys()
        self.network, self.args = network_of(model), SimpleNamespace(model=model, **DEFAULTS | settings)
        self.tokenizer = SimpleNamespace(tokenizer=self.network.tokenizer)
        self._hf_model_config = self.network.model.config
        self._generation_config = copy.deepcopy(self.network.model.generation_config)
        # A worker lowers its own limit if its cache is small.
        self.worker_max_seq_len = self.args.max_seq_len or self._hf_model_config.max_position_embeddings
        self.aborted = []

    @property
    def pauses(self):
        policy = self.args.scheduler_config.capacity_scheduler_policy
        return policy == "MAX_UTILIZATION" or self.args.kv_cache_config.use_kv_cache_manager_v2

    def generate_async(self, inputs, sampling_params, streaming=False):
        prompt = self.network.tokenizer.encode(inputs) if isinstance(inputs, str) else inputs
        if len(prompt) > self.args.max_num_tokens and not self.args.enable_chunked_prefill:
            raise ValueError("the prompt is longer than max_num_tokens")
        params = pickle.loads(pickle.dumps(sampling_params))
        params.max_tokens = min(params.max_tokens, self.worker_max_seq_len - len(prompt))
        if Version(__version__) < Version("1.3"):
            params.min_p = params.seed = None
        if Version(__version__) < Version("1.1"):
            params.temperature = None
        return _Result(self, prompt, params)

    def generate(self, inputs, sampling_params):
        result = self.generate_async(inputs, sampling_params)
        while not result.finished:
            result.step()
        return result

    def dispatch(self, result):
        """The last replies of aborted requests come first in a batch, whose first loop has to wake all."""
        batch, self.aborted = [*self.aborted, result], []
        assert batch[0].loop.is_running(), "nobody is woken, so the real host would hang here"
        for own in batch:
            own.step()


class _Result:
    def __init__(self, llm, prompt, params):
        self._llm, self._prompt, self._params, self._is_aborted = llm, prompt, params, False
        self.loop = asyncio._get_running_loop()
        self.outputs = [
            SimpleNamespace(token_ids=[], finish_reason=None, stop_reason=None, text="")
            for _ in range(params.n)
        ]
        # Child requests have ids of their own, and a copy of the processor.
        self._children = [(next(_request_ids), copy.deepcopy(params.logits_processor)) for _ in self.outputs]
        self._generator = torch.Generator().manual_seed(params.seed or 0)

    @property
    def finished(self):
        return all(output.finish_reason for output in self.outputs)

    def abort(self):
        self._is_aborted = True
        self._llm.aborted.append(self)

    def __aiter__(self):
        return self

    async def __anext__(self):
        if self.finished:
            raise StopAsyncIteration
        await asyncio.sleep(0)
        self._llm.dispatch(self)
        return self

    def step(self):
        for output, child in zip(self.outputs, self._children, strict=True):
            if not output.finish_reason:
                output.finish_reason = "cancelled" if self._is_aborted else self._write(output, *child)

    def _write(self, output, request_id, processor):
        params, network = self._params, self._llm.network
        tokens, end = self._prompt + output.token_ids, network.tokenizer.eos_token_id
        logits = network.logits([tokens])[:, None, :-PADDING]
        # A request that was paused is read again with its output, and no processor is called for that.
        if processor and not (self._llm.pauses and len(output.token_ids) == 1):
            assert len(inspect.signature(processor).parameters) in (4, 5)
            processor(request_id, logits, [tokens], None, None)
        row = logits[0, 0]
        if len(output.token_ids) < (params.min_tokens or 0):
            row[end] = -torch.inf
        weights = (row / (params.temperature or 1)).softmax(-1)
        token = int(weights.multinomial(1, generator=self._generator) if params.temperature else row.argmax())
        # Only the end id stays among the tokens, and other end tokens stop nothing unless they are listed.
        if token != end and token in (params.stop_token_ids or ()):
            output.stop_reason = token
            return "stop"
        output.token_ids.append(token)
        output.text = network.tokenizer.decode(output.token_ids, skip_special_tokens=True)
        if token == end and not params.ignore_eos:
            return "stop"
        return "length" if len(output.token_ids) == params.max_tokens else None
