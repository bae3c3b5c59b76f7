"""The speed baseline. It needs `pip install --no-deps dynamic-network-architectures`."""

from benchmarks.speed.clocks import median_seconds

TILES = 2  # for the typical scan


def peer_seconds(repeats):
    """The forward passes alone of TotalSegmentator's `--fast` network, untrained and warmed up."""
    import torch
    from dynamic_network_architectures.architectures.unet import PlainConvUNet

    network = PlainConvUNet(
        1, 5, (32, 64, 128, 256, 320), torch.nn.Conv3d, 3, (1, 2, 2, 2, 2), 2, 51, 2,
        conv_bias=True, norm_op=torch.nn.InstanceNorm3d, norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU, nonlin_kwargs={"inplace": True},
    ).eval()  # fmt: skip
    tile = torch.randn(1, 1, 112, 112, 128)
    with torch.inference_mode():
        return TILES * median_seconds(lambda: network(tile), repeats)
