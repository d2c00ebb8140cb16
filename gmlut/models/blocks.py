"""Layers, initialisation and regularisers that several models use."""

from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor, nn

# In a short run, large networks learn most from many steps on small crops.
CONVOLUTIONAL_RECIPE = {"batch": 4, "crop": 48, "learning_rate": 5e-4}
# Adam leaves many LUT nodes equal up to rounding errors, which must not produce a gradient.
_MONOTONICITY_TOLERANCE = 1e-6


def create_conv(
    in_channels: int,
    out_channels: int,
    kernel_size: int = 3,
    stride: int = 1,
    *,
    groups: int = 1,
    bias: bool = True,
) -> nn.Conv2d:
    """Create a convolution whose zero padding preserves the height and width at stride 1."""
    padding = (kernel_size - 1) // 2
    return nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, groups=groups, bias=bias)


def create_conv_relu(in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    """Create a padded convolution followed by a ReLU."""
    return nn.Sequential(create_conv(in_channels, out_channels, kernel_size, stride), nn.ReLU(inplace=True))


def create_strided_encoder(*channel_counts: int) -> nn.Sequential:
    """Create an encoder whose input has `channel_counts[0]` channels, with one stage for each later count.

    A stage has two convolutions, and halves the height and width.
    """
    encoder = nn.Sequential()
    for in_channels, out_channels in pairwise(channel_counts):
        downsample = create_conv_relu(in_channels, out_channels, stride=2)
        encoder.append(nn.Sequential(downsample, create_conv_relu(out_channels, out_channels)))
    # With PyTorch's default initialisation, so many layers give almost the same features for every image.
    initialise_kaiming(encoder.modules(), 1)
    return encoder


def create_upsampler(channel_count: int = 64) -> nn.Sequential:
    """Create a sub-pixel convolution with a ReLU, from (B, C, H, W) to (B, C, 2H, 2W)."""
    return nn.Sequential(create_conv(channel_count, 4 * channel_count), nn.PixelShuffle(2), nn.ReLU(inplace=True))


def create_mlp(
    in_features: int, hidden_features: int, out_features: int, *, zero_output: bool = False
) -> nn.Sequential:
    """Create a two-layer perceptron. With `zero_output`, its last layer is initialised to zero."""
    output_layer = nn.Linear(hidden_features, out_features)  # created first: the order determines seeded weights
    if zero_output:
        initialise_to_zero(output_layer)
    return nn.Sequential(nn.Linear(in_features, hidden_features), nn.ReLU(), output_layer)


class Residual(nn.Sequential):
    """A sequence of layers with an identity skip connection."""

    def forward(self, input: Tensor) -> Tensor:
        """Add the output of the layers to `input`, which has the same shape."""
        return input + super().forward(input)


def create_residual_blocks(block_count: int, channel_count: int = 64) -> nn.Sequential:
    """Create a sequence of residual blocks of two convolutions each, which preserves the input's shape."""
    blocks = [
        Residual(create_conv_relu(channel_count, channel_count), create_conv(channel_count, channel_count))
        for _ in range(block_count)
    ]
    return nn.Sequential(*blocks)


def initialise_to_zero(layer: nn.Module) -> nn.Module:
    """Set all parameters of `layer` to zero, and return it."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def initialise_kaiming(modules: Iterable[nn.Module], scale: float) -> None:
    """Give the convolutions among `modules` Kaiming-normal weights times `scale`, and zero biases."""
    for module in modules:
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight)
            module.weight.data *= scale
            if module.bias is not None:
                nn.init.zeros_(module.bias)


def initialise_residual_network(model: nn.Module, *non_residual_modules: nn.Module) -> None:
    """Apply Kaiming initialisation at scale 1 to `non_residual_modules`, and at scale 0.1 to the rest of `model`.

    The official code uses 0.1 everywhere. The initial output is then near 1e-7, and a short run does not recover.
    """
    initialise_kaiming(model.modules(), 0.1)
    for module in non_residual_modules:
        initialise_kaiming(module.modules(), 1)


def initialise_rgb_passthrough(fusion: nn.Conv2d, standard_deviation: float) -> None:
    """Initialise a 1 x 1 convolution to copy its last three input channels, with random weights for the others."""
    random_weights = standard_deviation * torch.randn(3, fusion.in_channels - 3)
    fusion.weight.data[..., 0, 0] = torch.cat([random_weights, torch.eye(3)], dim=1)
    nn.init.zeros_(fusion.get_parameter("bias"))


def create_identity_lut(size: int) -> Tensor:
    """Create the identity 3D LUT on [0, 1], shape (3, size, size, size), with axes (output, blue, green, red)."""
    nodes = torch.linspace(0, 1, size)
    blue, green, red = torch.meshgrid(nodes, nodes, nodes, indexing="ij")
    return torch.stack([red, green, blue])


def create_identity_grid(size: int) -> Tensor:
    """Create one image's `LookupTables.grid` that leaves pixels unchanged, shape (3, 3, size, size, size)."""
    ramp = torch.linspace(0, 1, size)[:, None, None].expand(size, size, size)
    return torch.eye(3)[..., None, None, None] * ramp


def compute_lut_penalties(lut: Tensor, own_axis: bool = False) -> tuple[Tensor, Tensor]:
    """Compute the smoothness and monotonicity regularisers of Zeng et al. (2020).

    Args:
        lut: Shape (B, 3, N, N, N), with axes (batch, output, blue, green, red).
        own_axis: Require each output channel to be monotonic only in the same input channel.

    Returns:
        The smoothness penalty and the monotonicity penalty, both scalar.
    """
    weights = torch.ones(lut.shape[-1] - 1, device=lut.device)
    weights[0] = weights[-1] = 2
    differences = [lut.float().diff(dim=-1 - channel).movedim(-1 - channel, -1) for channel in range(3)]
    smoothness = torch.stack([(weights * difference.square()).mean() for difference in differences]).sum()
    violations = []
    for channel, difference in enumerate(differences):
        decrease = -(difference[:, channel] if own_axis else difference)
        violations.append((decrease - _MONOTONICITY_TOLERANCE).relu().mean())
    return smoothness, torch.stack(violations).sum()
