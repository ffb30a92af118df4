"""The drop-in engine for SGLang."""
