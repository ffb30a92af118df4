"""The backend for TensorRT-LLM. Its hooks need no base class, so none of them imports the host."""
