"""vLLM. Installing structgen registers nothing with it: a server names the processor that it wants."""
