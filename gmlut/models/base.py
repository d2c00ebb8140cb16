"""The interface between models and the trainer and predictor."""

import math
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from gmdata.errors import InputError

from ..metrics.psnr import compute_pq_mse
from ..ops import dispatch, reference
from ..ops.domains import DOMAINS
from ..ops.lookup_tables import LookupTables

VALUE_WEIGHT = 3.0  # lambda 1 of the GMLUT paper's Eq. 4
TILE_SIDE = 1280  # pixels, including margins; keeps the largest network under 8 GB


class View(NamedTuple):
    """The input of a model: pixels of a batch of images, with context from the whole images.

    Attributes:
        sdr: SDR code values in [0, 1], shape (B, 3, H, W): a crop, randomly sampled pixels or the whole image.
        thumbnail: Code values of the whole image, shape (B, 3, 256, 256).
        position: The x and y of each pixel in the whole image, in [0, 1], shape (B, 2, H, W).
        max_gain: The requested maximum gain of each whole image in stops, shape (B,), or None if it is unknown.
            Only models that are conditioned on it use it.
    """

    sdr: Tensor
    thumbnail: Tensor
    position: Tensor
    max_gain: Tensor | None = None

    @classmethod
    def from_image(cls, sdr: Tensor) -> Self:
        """Create the view of whole images from their code values in [0, 1], shape (B, 3, H, W)."""
        return cls(sdr, reference.create_thumbnail(sdr), reference.create_positions(sdr))


class TrainingTarget(NamedTuple):
    """The reference data of a `View`.

    Attributes:
        hdr: Linear RGB, shape (B, 3, H, W); 1.0 is 203 cd/m².
        qmax: Largest absolute gain of each whole image, in stops, shape (B,).
        to_bt2020: Matrix from the primaries of each image to BT.2020, shape (B, 3, 3).
    """

    hdr: Tensor
    qmax: Tensor
    to_bt2020: Tensor

    def compute_pq_error(self, prediction: Tensor) -> Tensor:
        """Apply `compute_pq_mse` to `prediction`, which has the shape and unit of `hdr`. Returns shape (B,)."""
        return compute_pq_mse(prediction, self.hdr, self.to_bt2020)


class Output(NamedTuple):
    """The result of `Model.forward`.

    Attributes:
        value: Prediction in the model's domain, shape (B, 3, H, W).
        normalised: Gain divided by the predicted Qmax, shape (B, 3, H, W), or None if the model has no such output.
        penalty: Weighted sum of the regularisers, scalar.
    """

    value: Tensor
    normalised: Tensor | None = None
    penalty: Tensor | float = 0.0


class Model(nn.Module):
    """Base class of all models. A subclass must implement `forward`, and may override the class attributes.

    Attributes:
        domain: What `Output.value` represents, a key of `DOMAINS`.
        pointwise: An output pixel depends on other input pixels only through the thumbnail.
        learned: The model is trained with an optimiser.
        multiple: `forward` requires the height and width to be multiples of this. `infer` pads accordingly.
        reach: Radius of the receptive field in pixels. If it is set, `infer` processes large images in tiles.
        fast_recipe: Training settings that replace those of the "fast" recipe for this model.
    """

    pointwise: ClassVar[bool] = False
    learned: ClassVar[bool] = True
    multiple: ClassVar[int] = 1
    reach: ClassVar[int | None] = None
    fast_recipe: ClassVar[dict[str, float]] = {}

    def __init__(self, domain: str = "gain") -> None:
        super().__init__()
        check_option_choice("domain", domain, tuple(DOMAINS))
        self.domain = domain

    @property
    def predicts_gain(self) -> bool:
        """Whether `Output.value` is a gain in stops, and not an encoding of the HDR image."""
        return DOMAINS[self.domain].base is not None

    def forward(self, view: View) -> Output:
        """Predict a value in the model's domain for each pixel of `view.sdr`, shape (B, 3, H, W)."""
        raise NotImplementedError

    def initialise_from_data(self, view: View, target: TrainingTarget) -> None:
        """Set data-dependent parameters. Called once before training, with pixels sampled from the training set."""

    def compute_loss(self, output: Output, view: View, target: TrainingTarget) -> Tensor:
        """Compute the scalar loss of the GMLUT paper's Eq. 4, which is L1 without `normalised` and `penalty`."""
        target_value = DOMAINS[self.domain].from_hdr(target.hdr, view.sdr)
        loss = VALUE_WEIGHT * functional.l1_loss(output.value.float(), target_value) + output.penalty
        if output.normalised is not None:
            target_normalised = target_value / target.qmax[:, None, None, None]
            loss = loss + functional.l1_loss(output.normalised.float(), target_normalised)
        return loss

    def count_parameters(self) -> int:
        """Return the total number of elements in the model's parameters."""
        return sum(parameter.numel() for parameter in self.parameters())

    def to_hdr(self, value: Tensor, sdr: Tensor) -> Tensor:
        """Convert `Output.value` to linear RGB (1.0 is 203 cd/m²), given the code values `sdr` of equal shape."""
        return DOMAINS[self.domain].to_hdr(value.float(), sdr)

    def infer(self, sdr: Tensor, primaries: str = "bt709", tile_side: int = TILE_SIDE) -> Tensor:
        """Predict whole HDR images of any size.

        Args:
            sdr: Code values in [0, 1], shape (B, 3, H, W).
            primaries: Primaries of `sdr` and of the result. Only models that are defined for particular
                primaries use them.
            tile_side: Largest side of a tile in pixels, including margins. It applies if `reach` is set.

        Returns:
            Linear RGB, shape (B, 3, H, W); 1.0 is 203 cd/m².
        """
        return self.to_hdr(self.infer_value(View.from_image(sdr), tile_side), sdr)

    def infer_value(self, view: View, tile_side: int = TILE_SIDE) -> Tensor:
        """Compute `Output.value`, shape (B, 3, H, W), for whole images of any size. `tile_side` is as for `infer`."""
        height, width = view.sdr.shape[2:]
        if self.multiple > 1:
            padding = 0, -width % self.multiple, 0, -height % self.multiple
            view = view._replace(
                sdr=functional.pad(view.sdr, padding, "replicate"),
                position=functional.pad(view.position, padding, "replicate"),
            )
        value = self(view).value if self.reach is None else self._forward_tiled(view, self.reach, tile_side)
        return value[..., :height, :width]

    def _forward_tiled(self, view: View, margin: int, tile_side: int) -> Tensor:
        """Compute `Output.value` in tiles. `margin` covers the receptive field, so the result has no seams."""
        height, width = view.sdr.shape[2:]
        result = torch.empty_like(view.sdr)
        for rows in _split_axis(height, margin, tile_side, self.multiple):
            for columns in _split_axis(width, margin, tile_side, self.multiple):
                sdr = view.sdr[..., rows.input, columns.input].contiguous(memory_format=torch.channels_last)
                tile = view._replace(sdr=sdr, position=view.position[..., rows.input, columns.input])
                result[..., rows.output, columns.output] = self(tile).value[..., rows.valid, columns.valid]
        return result


class TableModel(Model):
    """A model that predicts `LookupTables` from the thumbnail, and can therefore run on the fused kernels.

    A subclass implements `predict_tables_and_penalty` instead of `forward`.
    """

    pointwise = True

    def predict_tables_and_penalty(
        self, thumbnail: Tensor, max_gain: Tensor | None = None
    ) -> tuple[LookupTables, Tensor | float]:
        """Predict the tables, and `Output.penalty`, which only training uses. The arguments are those of `View`."""
        raise NotImplementedError

    def predict_tables(self, thumbnail: Tensor, max_gain: Tensor | None = None) -> LookupTables:
        """Predict the tables for `thumbnail` (B, 3, 256, 256) in [0, 1], and `max_gain` (B,) in stops or None."""
        return self.predict_tables_and_penalty(thumbnail, max_gain)[0]

    def forward(self, view: View) -> Output:
        """Predict the tables, and evaluate them at each pixel of `view.sdr`, shape (B, 3, H, W)."""
        tables, penalty = self.predict_tables_and_penalty(view.thumbnail, view.max_gain)
        normalised = dispatch.compute_normalised_gain(tables.grid, tables.lut, view.sdr, view.position)
        value = tables.scale[:, None, None, None] * normalised
        return Output(value, normalised if self.predicts_gain else None, penalty)


def check_option_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Raise `InputError` unless `value`, of the model option `name`, is one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, got {value!r}")


def convert_to_channels_last(model: Model) -> Model:
    """Store the convolution weights of `model` in the faster channels-last memory format, and return it."""
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    return model


class _TileSpan(NamedTuple):
    """The extent of a tile along one axis."""

    input: slice  # image coordinates, with margins
    output: slice  # image coordinates, without margins
    valid: slice  # `output` in the tile's coordinates


def _split_axis(length: int, margin: int, tile_side: int, multiple: int) -> list[_TileSpan]:
    """Divide an axis into the fewest tiles that fit `tile_side`, at a stride divisible by `multiple`."""
    interior_length = length - 2 * margin
    tile_count = 1 if length <= tile_side else math.ceil(interior_length / (tile_side - 2 * margin))
    stride = math.ceil(interior_length / (tile_count * multiple)) * multiple
    boundaries = [0, *(margin + stride * index for index in range(1, tile_count)), length]
    spans = []
    for start, stop in pairwise(boundaries):
        input_start = max(start - margin, 0)
        valid = slice(start - input_start, stop - input_start)
        spans.append(_TileSpan(slice(input_start, stop + margin), slice(start, stop), valid))
    return spans
