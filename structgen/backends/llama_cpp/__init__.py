"""The llama.cpp backend, and a logits processor for llama-cpp-python."""
