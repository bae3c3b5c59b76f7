"""A small 3D residual network from occupancy to smooth fields, at half the resolution, and its fitting."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from liverflow.methods.shapes.sampling import interpolation

CHECKPOINT_STEPS = 250


class Convolution(nn.Module):
    """With batch normalisation. The weights are a matrix, which Muon needs."""

    def __init__(self, inputs, outputs, kernel=3, stride=1, gain=1.0):
        super().__init__()
        self.kernel, self.stride = kernel, stride
        self.matrix = nn.Parameter(torch.randn(outputs, kernel**3 * inputs) / (kernel**3 * inputs) ** 0.5)
        self.norm = nn.BatchNorm3d(outputs)
        nn.init.constant_(self.norm.weight, gain)

    def weight(self):
        return self.matrix.view(len(self.matrix), *[self.kernel] * 3, -1).permute(0, 4, 1, 2, 3)

    def forward(self, x):
        return self.norm(functional.conv3d(x, self.weight(), None, self.stride, (self.kernel - 1) // 2))


class Stem(Convolution):
    def __init__(self, outputs):
        super().__init__(1, outputs, 4, 2)

    def forward(self, x):
        if not self.training:
            return super().forward(x)
        # The same convolution with blocks of 2 x 2 x 2 as channels, which is six times as fast.
        x, weight = (blocks(part) for part in (functional.pad(x.bfloat16(), (1,) * 6), self.weight()))
        return self.norm(functional.conv3d(x, weight))


def blocks(x):
    count, _, columns, rows, slices = x.shape
    x = x.reshape(count, columns // 2, 2, rows // 2, 2, slices // 2, 2)
    return x.permute(0, 1, 3, 5, 2, 4, 6).flatten(4).permute(0, 4, 1, 2, 3)


class ShapeNet(nn.Module):
    def __init__(self, shape, outputs, *, coarse, dropout, fine=32):
        super().__init__()
        self.stem = Stem(16)
        self.down = Convolution(16, fine, 3, 2)
        self.place = nn.Conv3d(3, fine, 1)
        self.encode = Convolution(fine, fine, gain=0.5)
        self.deeper = Convolution(fine, coarse, 3, 2)
        self.blocks = nn.ModuleList(Convolution(coarse, coarse, gain=0.5) for _ in range(3))
        self.overall = nn.Conv3d(coarse, coarse, 1)
        self.planes = nn.Conv3d(coarse, 3 * outputs, 1)
        self.up = Convolution(coarse, fine, 1)
        self.decode = Convolution(fine, fine, gain=0.5)
        self.smooth = nn.Conv3d(fine, outputs, 1)
        self.detail = nn.ConvTranspose3d(fine, outputs, 2, 2)
        self.dropout = nn.Dropout3d(dropout)
        for layer in (self.planes, self.detail):
            nn.init.zeros_(layer.weight)
        axes = [(torch.arange(size // 4) - (size // 4 - 1) / 2) / 3 for size in shape]
        self.register_buffer("places", torch.stack(torch.meshgrid(*axes, indexing="ij"))[None], False)

    def forward(self, occupancy):
        x = self.stem(occupancy).relu()
        x = (self.down(x) + self.place(self.places)).relu()
        skip = x + self.encode(x).relu()
        x = self.deeper(skip).relu()
        for index, block in enumerate(self.blocks):
            x = x + self.dropout(block(x).relu())
            if index == 1:
                x = x + self.overall(x.mean((2, 3, 4), keepdim=True))
        # Boundaries are close to planes, so the whole shape sets a slope for each field.
        slopes = self.planes(x.mean((2, 3, 4), keepdim=True)).float().chunk(3, 1)
        planes = sum(slope * place for slope, place in zip(slopes, self.places[0], strict=True))
        x = (doubled(self.up(x)) + skip).relu()
        x = x + self.decode(x).relu()
        return doubled(2 * (self.smooth(x) + planes)).float() + self.detail(x)


def doubled(x):
    """Linear interpolation. In training by matrices, whose gradient is several times faster."""
    if not x.requires_grad:
        return functional.interpolate(x, scale_factor=2.0, mode="trilinear")
    x = x.permute(0, 2, 3, 4, 1)
    for axis in (3, 2, 1):
        size = x.shape[axis]
        weights = interpolation(np.arange(2 * size) / 2 - 0.25, size)
        rows = x.reshape(-1, size, x.shape[axis + 1 :].numel())
        x = torch.bmm(torch.from_numpy(weights).expand(len(rows), -1, -1), rows).view(
            *x.shape[:axis], -1, *x.shape[axis + 1 :]
        )
    return x.permute(0, 4, 1, 2, 3)


def fit(network, batch, loss_of, steps, checkpoint, *, seed, rate, decay):
    """`batch(random)` gives occupancy and targets. Goes on from `checkpoint`, where there is one."""
    matrices = [value for name, value in network.named_parameters() if name.endswith("matrix")]
    others = [value for name, value in network.named_parameters() if not name.endswith("matrix")]
    optimisers = [
        torch.optim.Muon(matrices, rate, decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0.01),
    ]
    parts, done = [network, *optimisers], 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    network.train()
    losses = []
    for step in range(done, steps):
        occupancy, *targets = (torch.from_numpy(a) for a in batch(np.random.default_rng([seed, step])))
        with torch.autocast("cpu", torch.bfloat16):
            fields = network(occupancy[:, None])
        loss = loss_of(fields, *targets)
        loss.backward()
        losses.append(loss.item())
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 20, 1, 1.4 * (1 - step / steps))
            optimiser.step()
            optimiser.zero_grad()
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            print(f"{checkpoint.stem}: step {step + 1}, loss {np.mean(losses):.4f}", flush=True)
            losses.clear()
            torch.save([step + 1, *(part.state_dict() for part in parts)], checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    return network.eval()
