"""Validation of floating-point code values that does not stall a GPU."""

import threading
from collections import deque

import torch
from torch import Tensor

from gmdata.errors import InputError

from ..options import CODE_TOLERANCE, check_code_range


class RangeChecker:
    """Checks that floating-point tensors are from 0 to 1.

    Reading the result of a reduction on a CUDA device waits for all queued work. So that is done only until one
    tensor has passed, which catches a wrong scale. After that, the extremes are copied to the host
    asynchronously, and a later call examines them.
    """

    def __init__(self) -> None:
        self._has_passed = False
        self._pending: deque[tuple[torch.cuda.Event, Tensor]] = deque()
        self._lock = threading.Lock()

    def check(self, codes: Tensor) -> Tensor | None:
        """Check `codes`, and the earlier tensors whose results have arrived.

        Returns:
            None if `codes` is known to be valid. Otherwise a scalar boolean tensor on its device, which is True
            if it is invalid.

        Raises:
            InputError: `codes` or an earlier tensor is out of range, or contains NaN.
        """
        is_capturing = codes.is_cuda and torch.cuda.is_current_stream_capturing()
        if not is_capturing:
            self._check_pending()
        if not codes.is_floating_point():
            return None
        # The reduction is fastest with the axes in memory order.
        axes = sorted(range(codes.ndim), key=codes.stride, reverse=True)
        extremes = torch.stack(codes.permute(axes).aminmax()).float()
        if not is_capturing:
            if not (codes.is_cuda and self._has_passed):
                check_code_range(*extremes.tolist())
                self._has_passed = codes.is_cuda or self._has_passed
                return None
            host_extremes = extremes.to("cpu", non_blocking=True)
            self._pending.append((torch.cuda.current_stream(codes.device).record_event(), host_extremes))
        return (extremes.clamp(-CODE_TOLERANCE, 1 + CODE_TOLERANCE) != extremes).any()

    def _check_pending(self) -> None:
        with self._lock:
            while self._pending and self._pending[0][0].query():
                try:
                    check_code_range(*self._pending.popleft()[1].tolist())
                except InputError as error:
                    self._pending.clear()
                    self._has_passed = False
                    raise InputError(f"an earlier call returned NaN, because {error.reason}") from None
