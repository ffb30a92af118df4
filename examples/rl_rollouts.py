"""Gathers constrained rollouts for reinforcement learning, with a TorchRL collector.

Usage: python examples/rl_rollouts.py [MODEL]
"""

import itertools
import sys

from tensordict import TensorDict
from torchrl.collectors.llm import LLMCollector
from torchrl.envs import StepCounter
from torchrl.envs.llm import ChatEnv
from transformers import AutoTokenizer

import structgen

name = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
model, tokenizer = structgen.load(name), AutoTokenizer.from_pretrained(name)
policy = structgen.TorchRLPolicy(model, structgen.Regex("[0-9]{1,2}"), max_tokens=4, seed=0)

questions = itertools.cycle(["2+2=", "3+4=", "5+1="])
loader = (TensorDict(query=[question], batch_size=[1]) for question in questions)
env = ChatEnv.from_dataloader(loader, tokenizer=tokenizer, input_mode="text", batch_size=[1])
env.append_transform(StepCounter(max_steps=1))  # An episode ends after one answer.

collector = LLMCollector(env, policy=policy, dialog_turns_per_batch=1, total_dialog_turns=3)
for rollout in collector:
    for turn in rollout.reshape(-1).unbind(0):
        print(turn["query"], turn["text", "response"], f"log-prob {turn['log_probs', 'response'].sum():.2f}")
collector.shutdown()
