"""Reinforcement learning with a constrained model."""
