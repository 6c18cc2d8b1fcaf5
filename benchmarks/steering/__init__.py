"""Steerers: how good they are, how fast, and what a model trained on their latents gains."""
