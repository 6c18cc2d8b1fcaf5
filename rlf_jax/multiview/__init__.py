"""Ours, and not the paper's: several sources, the field latent and the detail network."""
