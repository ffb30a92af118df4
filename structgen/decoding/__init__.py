"""The decoding loop: from a request's prompt to the tokens of its outputs.

A backend plugs in at one of two protocols. It supplies forward passes (`forward.Forward`) to our scheduler,
or it runs its host's own loop (`runner.Loop`) and records the tokens that come back (`transcript`).
"""
