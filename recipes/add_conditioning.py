"""Convert `gmlut-plus` weights to the initial weights of a conditioned model, for `make weights`.

Usage: python recipes/add_conditioning.py RUN OUTPUT.safetensors
"""

import sys
from pathlib import Path

import torch

from gmlut.checkpoints.safetensors_io import read_model, write_tensors
from gmlut.models.blocks import initialise_to_zero
from gmlut.models.gmlut_plus import GmlutPlus

_LUT_FACTOR = 1.7  # the scale of a conditioned model is smaller, so its LUT needs larger values


def write_conditioned_weights(source: Path, output: Path) -> None:
    """Copy the weights in `source` to `output`, with new layers that initially have no effect on the LUT."""
    torch.manual_seed(0)
    model = GmlutPlus(conditioned=True)
    model.load_state_dict(read_model(source, "gmlut-plus")[0].state_dict(), strict=False)
    initialise_to_zero(model.condition[2])
    initialise_to_zero(model.estimate)
    for parameter in (*model.curves.parameters(), model.residuals):
        parameter.data *= _LUT_FACTOR
    write_tensors(output, model.state_dict(), {"model": "gmlut-plus", "options": {"conditioned": True}})


if __name__ == "__main__":
    write_conditioned_weights(*map(Path, sys.argv[1:]))
