"""The backend for Hugging Face transformers, which supplies forward passes to our own scheduler."""
