"""Whether a generative model gains from steered latents."""
