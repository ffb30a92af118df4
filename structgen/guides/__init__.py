"""Constraints on a vocabulary: guides, matchers, and masks on logits."""
