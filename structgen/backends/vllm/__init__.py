"""The backend for vLLM.

Installing structgen registers nothing with vLLM. A server names the processor that it wants.
"""
