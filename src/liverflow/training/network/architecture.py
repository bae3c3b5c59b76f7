"""A 2.5D U-Net: the first three stages of ResNet-18 and a light decoder."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from liverflow.methods.network.inputs import CHANNELS
from liverflow.training.network.subjects import NEIGHBOURS

IMAGENET_ENCODER = "timm/resnet18.a1_in1k"


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = _convolution(outputs, outputs, 3)
        self.downsample = nn.Identity() if stride == 1 else _convolution(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return torch.relu_(change + self.downsample(features))


class _Up(nn.Module):
    def __init__(self, coarse: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, outputs, 1, bias=False)
        self.skip = _convolution(skip, outputs, 1)
        self.mix = _convolution(outputs, outputs, 3)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        joined = functional.interpolate(self.coarse(coarse), scale_factor=2.0) + self.skip(skip)
        return torch.relu_(self.mix(joined.relu_()))


class LiverNet(nn.Module):
    """Gives the liver's logits for each pixel and, as a training aid, its neighbours' for every fourth."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(CHANNELS, 64, 7, 2)
        self.layer1 = nn.Sequential(_Residual(64, 64), _Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128, 2), _Residual(128, 128))
        self.layer3 = nn.Sequential(_Residual(128, 256, 2), _Residual(256, 256))
        self.up3 = _Up(256, 128, 128)
        self.up2 = _Up(128, 64, 64)
        self.up1 = _Up(64, 64, 32)
        self.liver = nn.Conv2d(32, 4, 3, padding=1)
        self.neighbours = nn.Conv2d(64, len(NEIGHBOURS), 1)
        for head, prior_logit in ((self.liver, -2.0), (self.neighbours, -4.0)):
            assert head.bias is not None
            nn.init.constant_(head.bias, prior_logit)

    def forward(self, stacks: Tensor) -> tuple[Tensor, Tensor]:
        half = self.bn1(self.conv1(stacks)).relu_()
        quarter = self.layer1(functional.max_pool2d(half, 2))
        eighth = self.layer2(quarter)
        decoded = self.up2(self.up3(self.layer3(eighth), eighth), quarter)
        return functional.pixel_shuffle(self.liver(self.up1(decoded, half)), 2), self.neighbours(decoded)


def imagenet_weights() -> Mapping[str, Tensor]:
    """Download the encoder's ImageNet weights. Its colour channels become the three middle slices."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    published = load_file(hf_hub_download(IMAGENET_ENCODER, "model.safetensors"))
    published["conv1.weight"] = functional.pad(published["conv1.weight"], (0, 0, 0, 0, 1, CHANNELS - 4))
    return {name: value for name, value in published.items() if not name.startswith(("layer4", "fc"))}
