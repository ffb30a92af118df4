"""What the logits processors of all hosts share: following a host's tokens, and masking its logits."""
