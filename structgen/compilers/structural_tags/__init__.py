"""XGrammar's structural tags, in which vLLM and SGLang describe a reply with tool calls."""
