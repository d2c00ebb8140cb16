"""The base class of the published baselines, which can use their authors' input and output encodings."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from gmdata.colour import compute_conversion_matrix, get_luminance_weights
from gmdata.errors import InputError
from gmdata.gain import THUMBNAIL_SIZE

from ..ops import reference
from ..ops.domains import decode_srgb_tensor
from ..ops.encodings import ENCODINGS, apply_colour_matrix, encode_srgb_tensor
from .base import TILE_SIDE, VALUE_WEIGHT, Model, Output, TrainingTarget, View, check_option_choice

_MIN_LUMINANCE = 1e-6  # relative to SDR white


class Baseline(Model):
    """A network from another paper, with either a target domain or the encoding of an imported checkpoint.

    Args:
        domain: What the output represents, a key of `DOMAINS`.
        encoding: A key of `ENCODINGS`, which replaces `domain`, or "none".

    Attributes:
        encoding: The entry of `ENCODINGS`, or None.
        peak: For an SDR encoding, the linear value at which the result is clipped, shape (1,). It starts at SDR
            white, and fine-tuning raises it to the peak of the training targets.
    """

    peak: Tensor

    def __init__(self, domain: str = "gain", encoding: str = "none") -> None:
        check_option_choice("encoding", encoding, ("none", *ENCODINGS))
        if encoding != "none" and domain != "gain":
            raise InputError(f"domain does not apply with encoding={encoding!r}, got {domain!r}")
        super().__init__(domain)
        self.encoding = ENCODINGS.get(encoding)
        if self.encoding and self.encoding.is_sdr:
            self.register_buffer("peak", torch.ones(1))
        self.register_forward_pre_hook(_encode_input)

    @property
    def predicts_gain(self) -> bool:
        """Whether `Output.value` is a gain in stops, which it is in none of the `ENCODINGS`."""
        return self.encoding is None and super().predicts_gain

    def create_official_thumbnail(self, pixels: Tensor) -> Tensor:
        """Resize `pixels` from (B, 3, H, W) to (B, 3, 256, 256) as the official code does."""
        return reference.resize_bilinear(pixels, (THUMBNAIL_SIZE, THUMBNAIL_SIZE))

    def compute_loss(self, output: Output, view: View, target: TrainingTarget) -> Tensor:
        """Like `Model.compute_loss`. With an encoding, the L1 loss applies to the encoded values."""
        if self.encoding is None:
            return super().compute_loss(output, view, target)
        if self.encoding.is_sdr:
            self.peak.clamp_(min=target.hdr.max())
        target_value = self.encoding.output.from_hdr(target.hdr, view.sdr)
        return VALUE_WEIGHT * functional.l1_loss(output.value.float(), target_value) + output.penalty

    def to_hdr(self, value: Tensor, sdr: Tensor) -> Tensor:
        """Like `Model.to_hdr`. Colours outside the gamut of `sdr` have negative components."""
        if self.encoding is None:
            return super().to_hdr(value, sdr)
        hdr = self.encoding.output.to_hdr(value.float(), sdr)
        return hdr.clamp(max=self.peak) if self.encoding.is_sdr else hdr

    def infer(self, sdr: Tensor, primaries: str = "bt709", tile_side: int = TILE_SIDE) -> Tensor:
        """Like `Model.infer`. With an encoding, the image is prepared as in the authors' test scripts."""
        encoding = self.encoding
        if encoding is None:
            return super().infer(sdr, primaries, tile_side)
        if encoding.requires_bt709 and primaries != "bt709":
            return self._infer_wide_gamut(sdr, primaries, tile_side)
        if encoding.input_matrix is None:
            thumbnail = self.create_official_thumbnail(sdr)
        else:  # the official code resizes the network's input, which is linear
            thumbnail = encode_srgb_tensor(self.create_official_thumbnail(decode_srgb_tensor(sdr)))
        resized = sdr
        if encoding.downscale > 1:
            size = [math.ceil(side / encoding.downscale) for side in sdr.shape[2:]]
            resized = functional.interpolate(sdr, size, mode="bicubic").clamp(0, 1)
        value = self.infer_value(View(resized, thumbnail, reference.create_positions(resized)), tile_side)
        if encoding.downscale > 1:
            value = reference.resize_bilinear(value.clamp(min=0), sdr.shape[2:])
        return self.to_hdr(value, sdr)

    def _infer_wide_gamut(self, sdr: Tensor, primaries: str, tile_side: int) -> Tensor:
        """Run the network on the image clipped to BT.709, and add the clipped part at the same luminance gain."""
        linear_rgb = apply_colour_matrix(compute_conversion_matrix(primaries, "bt709"), decode_srgb_tensor(sdr))
        clipped = linear_rgb.clamp(0, 1)
        hdr = self.infer(encode_srgb_tensor(clipped), "bt709", tile_side)
        weights = get_luminance_weights("bt709")[None]
        gain = apply_colour_matrix(weights, hdr) / apply_colour_matrix(weights, clipped).clamp(min=_MIN_LUMINANCE)
        return apply_colour_matrix(compute_conversion_matrix("bt709", primaries), hdr + gain * (linear_rgb - clipped))


def _encode_input(model: Baseline, arguments: tuple[View]) -> tuple[View]:
    """Convert the view's code values to the network's input. This runs before each call of `forward`."""
    (view,), encoding = arguments, model.encoding
    if encoding is None:
        return arguments
    return (view._replace(sdr=encoding.encode_input(view.sdr), thumbnail=encoding.encode_input(view.thumbnail)),)
