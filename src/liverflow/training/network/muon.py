"""The Muon optimiser. PyTorch's own always works in bfloat16, which crawls on processors without it."""

from collections.abc import Iterable

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ITERATIONS = 4
_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    """For convolution kernels with channels last. Its steps have the size of AdamW's at the same rate."""

    def __init__(self, kernels: Iterable[Tensor], dtype: torch.dtype) -> None:
        super().__init__(kernels, {"lr": 0.0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for kernel in self.param_groups[0]["params"]:
            matrix = kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
            gradient = kernel.grad.permute(0, 2, 3, 1).reshape(matrix.shape)
            if "momentum" not in self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(matrix)
            update = gradient.lerp_(self.state[kernel]["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
            update = _orthogonalised(update.div_(update.norm() + 1e-12).to(self._dtype))
            matrix.mul_(1 - rate * _WEIGHT_DECAY).sub_(update, alpha=0.2 * rate * max(matrix.shape) ** 0.5)
