"""Drafts are guessed tokens, which the model reads in the same pass as those that are known.

A draft never chooses anything. The loop takes its usual steps, and as long as it picks the guessed tokens,
the logits for its next step are there already. So a draft changes how long an output takes, and no more.

`sources.py` proposes tokens, `guesser.py` strings them into one sample's draft, and `drafter.py` decides how
much of each draft is worth its cost, which `costs.py` measures.
"""
