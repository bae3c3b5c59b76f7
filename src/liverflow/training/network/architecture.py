"""A U-Net in 3D that costs little more than one in 2D: ResNet-18 within slices, thin layers across them."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from liverflow.methods.network.inputs import NEIGHBOURS, OUTLINED, STACK_PLANES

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


class _Across(nn.Module):
    """Mixes each slice with the next above and below. It starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, (3, 1), padding=(1, 0), bias=False)
        self.bn = nn.BatchNorm2d(channels)
        nn.init.zeros_(self.bn.weight)

    def forward(self, features: Tensor, columns: int, slices: int, width: int) -> Tensor:
        # With channels last in memory, a column is an image of slices by pixels, and nothing is copied.
        channels = self.conv.in_channels
        column = features.permute(0, 2, 3, 1).reshape(columns, slices, -1, channels).permute(0, 3, 1, 2)
        mixed = torch.relu_(self.bn(self.conv(column)) + column)
        return mixed.permute(0, 2, 3, 1).reshape(columns * slices, -1, width, channels).permute(0, 3, 1, 2)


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
    """Gives the logits of `OUTLINED` for each pixel, and those of `NEIGHBOURS` for every fourth."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(STACK_PLANES, 64, 7, 2)
        self.layer1 = nn.Sequential(_Residual(64, 64), _Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128, 2), _Residual(128, 128))
        self.layer3 = nn.Sequential(_Residual(128, 256, 2), _Residual(256, 256))
        self.across = nn.ModuleList(_Across(channels) for channels in (128, 256, 256, 128, 64))
        self.up3 = _Up(256, 128, 128)
        self.up2 = _Up(128, 64, 64)
        self.up1 = _Up(64, 64, 32)
        self.outlined = nn.Conv2d(32, 4 * len(OUTLINED), 3, padding=1)
        self.neighbours = nn.Conv2d(64, len(NEIGHBOURS), 1)
        for head, prior_logit in ((self.outlined, -2.0), (self.neighbours, -4.0)):
            assert head.bias is not None
            nn.init.constant_(head.bias, prior_logit)

    def forward(self, stacks: Tensor, columns: int) -> tuple[Tensor, Tensor]:
        """`stacks` holds `columns` columns of equal length, one after the other."""
        # Sizes come from the input: the 8-bit graph would convert whole layers only to ask for theirs.
        slices, width = stacks.shape[0] // columns, stacks.shape[3]

        def across(layer: int, stride: int, features: Tensor) -> Tensor:
            mixed: Tensor = self.across[layer](features, columns, slices, width // stride)
            return mixed

        half = self.bn1(self.conv1(stacks)).relu_()
        quarter = self.layer1(functional.max_pool2d(half, 2))
        eighth = self.layer2[1](across(0, 8, self.layer2[0](quarter)))
        sixteenth = across(2, 16, self.layer3[1](across(1, 16, self.layer3[0](eighth))))
        decoded = across(4, 4, self.up2(across(3, 8, self.up3(sixteenth, eighth)), quarter))
        return functional.pixel_shuffle(self.outlined(self.up1(decoded, half)), 2), self.neighbours(decoded)


def imagenet_weights() -> Mapping[str, Tensor]:
    """Download the encoder's ImageNet weights. Its colour channels become the three planes."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    published = load_file(hf_hub_download(IMAGENET_ENCODER, "model.safetensors"))
    return {name: value for name, value in published.items() if not name.startswith(("layer4", "fc"))}
