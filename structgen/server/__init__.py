"""An OpenAI-compatible server whose constrained replies always validate."""
