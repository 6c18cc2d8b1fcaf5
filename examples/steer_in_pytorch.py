"""Augments cached Stable Diffusion latents inside a PyTorch training loop.

python examples/steer_in_pytorch.py latents.pt    # [N, 4, height, width], times 0.18215
"""

import sys

import jax
import torch
from torch.utils.data import DataLoader, TensorDataset

import rlf_jax


def train(latents: torch.Tensor, epochs: int = 2) -> list[float]:
    # The loader's workers are forked, and JAX does not survive a fork. So they only fetch rows,
    # and the batch is steered here, in the training process.
    loader = DataLoader(TensorDataset(latents), 8, shuffle=True, num_workers=2, drop_last=True)
    steerer, key = rlf_jax.load_steerer("sd-vae"), jax.random.key(0)
    denoiser = torch.nn.Conv2d(4, 4, 3, padding=1)  # Stands in for your diffusion model.
    optimizer, losses = torch.optim.AdamW(denoiser.parameters(), 1e-2), []
    for _ in range(epochs):
        for (z,) in loader:
            motion = {"flip": torch.rand(len(z)) < 0.5, "angle": 0.1 * torch.randn(len(z))}
            key, own_key = jax.random.split(key)
            # With a key it gives a sample. The best guess would teach the model to blur.
            moved = steerer(z, **motion, key=own_key, layout="NCHW", scaling_factor=0.18215)
            valid = torch.from_dlpack(steerer.valid(z.shape[2:], **motion))[:, None]

            noise = torch.randn_like(z)
            squares = (denoiser(torch.from_dlpack(moved) + noise) - noise).square()
            loss = (valid * squares).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return losses


if __name__ == "__main__":
    first, *_, last = train(torch.load(sys.argv[1], weights_only=True))
    print(f"The loss went from {first:.3f} to {last:.3f}.")
