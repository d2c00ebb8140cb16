"""Selection of the torch device."""

import torch

from gmdata.errors import InputError


def select_device(device: str | torch.device | None = None) -> torch.device:
    """Return `device` with its index filled in. None selects the current CUDA device if any, else the CPU.

    Raises:
        InputError: The name is invalid, or the device is not available.
    """
    try:
        return torch.empty(0, device=device or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"device {str(device)!r} is not usable: {str(error).splitlines()[0]}") from error
