"""The model and its three losses."""

import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from torch import Tensor

from benchmarks.speed.torch_peer.networks import Network, converted, twin
from rlf_jax.config.settings import Settings
from rlf_jax.groups import SO2, wigner
from rlf_jax.model import Model

# JAX's device, unless JAX is kept off the GPU so that PyTorch has it alone.
DEVICE = os.environ.get("PEER_DEVICE") or ("cuda" if jax.default_backend() == "gpu" else "cpu")
# The precision that JAX's float32 products have on a GPU.
torch.set_float32_matmul_precision("high" if DEVICE == "cuda" else "highest")
# XLA also tries several convolution kernels, and keeps the fastest.
torch.backends.cudnn.benchmark = True


def tensor(array: Any) -> Tensor | None:
    return None if array is None else torch.as_tensor(np.array(array), device=DEVICE)


class TorchModel:
    def __init__(self, model: Model, config: Settings) -> None:
        corrector = model.corrector
        self.group, self.standardised = model.group, model.decoder.standardised
        self.is_so2, self.sees_g = isinstance(model.group, SO2), model.flow_sees_g
        self.steps, self.regression = corrector.steps, config.flow.objective == "regression"
        self.loss = vars(config.loss)
        self.encoder, self.decoder = _network(model.encoder), _network(model.decoder)
        self.field = _network(corrector.network)
        parts = {"encoder": model.encoder_params, "decoder": model.decoder_params}
        self.weights = converted(parts | {"flow": corrector.params}, DEVICE)
        self.pixels, self.scales = jax.tree.map(tensor, (model.pixels, corrector.scales))
        degrees = range(2, self.group.max_degree + 1)
        self.couplings = (
            [] if self.is_so2 else [tensor(wigner.coupling(d)).float() for d in degrees]
        )

    def encode(self, images: Tensor) -> Tensor:
        standard = (images - self.pixels.mean) / self.pixels.spread
        return self.encoder(self.weights["encoder"], standard)

    def decode(self, z: Tensor) -> Tensor:
        images = self.decoder(self.weights["decoder"], z)
        return self.pixels.mean + self.pixels.spread * images if self.standardised else images

    def act(self, g: Tensor, z: Tensor) -> Tensor:
        if self.is_so2:
            phase = g[:, None, None] * torch.arange(1, z.shape[1] // 2 + 1, device=DEVICE)[:, None]
            x, y, cos, sin = z[:, 1::2], z[:, 2::2], phase.cos(), phase.sin()
            turned = torch.stack([cos * x - sin * y, sin * x + cos * y], 2).flatten(1, 2)
            return torch.cat([z[:, :1], turned], 1)
        block, parts = g, [z[:, :1], g @ z[:, 1:4]]
        for degree, coupling in enumerate(self.couplings, start=2):
            left = torch.einsum("mia,bij->bmja", coupling, block) @ g[:, None]
            block = left.flatten(2) @ coupling.flatten(1).T
            parts.append(block @ z[:, degree**2 : (degree + 1) ** 2])
        return torch.cat(parts, 1)

    def velocity(self, z: Tensor, t: Tensor, context: Tensor | None) -> Tensor:
        standard = (z - self.scales.mean) / self.scales.spread
        return self.field(self.weights["flow"], standard, t, context) * self.scales.residual

    def context(self, g: Tensor) -> Tensor | None:
        if not self.sees_g:
            return None
        if self.is_so2:
            return torch.stack([f(m * g) for m in (1, 2, 3) for f in (torch.cos, torch.sin)], -1)
        return g.flatten(1)

    @torch.no_grad()
    def correct(self, z: Tensor, g: Tensor) -> Tensor:
        context = self.context(g)
        for step in range(self.steps):
            t = torch.full(z.shape[:1], step / self.steps, device=DEVICE)
            z = z + self.velocity(z, t, context) / self.steps
        return z

    @torch.no_grad()
    def predict(self, images: Tensor, g: Tensor) -> Tensor:
        return self.decode(self.correct(self.act(g, self.encode(images / 255)), g)).clamp(0, 1)

    def stage_loss(self, stage: str, pairs: Tensor | None, g: Tensor, z: Tensor | None) -> Tensor:
        """`pairs` is uint8 `[pairs, 2, ...]`; `z` holds their latents, where these are cached."""
        images = None if pairs is None else pairs.flatten(0, 1) / 255
        z = self.encode(images) if z is None else z.flatten(0, 1)
        g = torch.stack([g, -g if self.is_so2 else g.mT], 1).flatten(0, 1)
        rotated = self.act(g, z)
        if stage == "flow":
            t = torch.rand(len(z), device=DEVICE) * (not self.regression)
            wanted = _other(z) - rotated
            found = self.velocity(rotated + t[:, None, None] * wanted, t, self.context(g))
            return ((found - wanted) / self.scales.residual).square().mean()
        moved = self.correct(rotated, g) if stage == "decoder_flow" else rotated
        prediction = self._pixel_error(moved, _other(images))
        if stage == "autoencoder":
            return (
                prediction
                + self.loss["equivariance_weight"] * (rotated - _other(z)).square().mean()
            )
        return prediction + self.loss["reconstruction_weight"] * self._pixel_error(
            z[::2], images[::2]
        )

    def trainer(self, stage: str, compiled: bool) -> Callable[..., Tensor]:
        """A step with fused AdamW, which is PyTorch's fastest."""
        parts = {"autoencoder": ("encoder", "decoder"), "flow": ("flow",)}.get(stage, ("decoder",))
        trained = [w.requires_grad_() for w in jax.tree.leaves([self.weights[p] for p in parts])]
        optimizer = torch.optim.AdamW(trained, betas=(0.9, 0.99), weight_decay=0.05, fused=True)
        loss = torch.compile(self.stage_loss) if compiled else self.stage_loss

        def step(*batch: Tensor | None, rate: float = 1e-4) -> Tensor:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad()
            value = loss(stage, *batch)
            value.backward()
            optimizer.step()
            return value.detach()

        return step

    def _pixel_error(self, z: Tensor, target: Tensor) -> Tensor:
        images = self.decode(z)
        shown = images.clamp(0, 1) if self.loss["clipped"] else images
        loss = (images + (shown - images).detach() - target).square().mean()
        if weight := self.loss["edge_weight"]:
            loss += weight * sum((shown - target).diff(dim=d).square().mean() for d in (-3, -2))
        return loss


def _network(module: Any) -> Network:
    """As in ours, only the networks compute in bfloat16: not the losses or the group algebra."""
    network = twin(module)

    def in_bfloat16(*arguments: Any) -> Tensor:
        with torch.autocast(DEVICE, torch.bfloat16):
            return network(*arguments).float()

    return network if module.dtype == np.float32 else in_bfloat16


def _other(rows: Tensor) -> Tensor:
    return rows.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
