"""Temporal filtering of lookup tables."""

import math

import numpy as np

from gmdata.video.yuv import Region

from ..ops.cpu import apply_tables
from ..ops.lookup_tables import LookupTables

SMOOTHING_SECONDS = 0.5  # the time constant
MAX_STATIC_STEP_STOPS = 0.003  # RMS change of the gain in static areas, from one frame to the next
_MIN_STATIC_FRACTION = 0.02
Tables = LookupTables[np.ndarray]


def advance_tables(
    current: Tables, target: Tables, seconds: float, sample: np.ndarray, is_static: np.ndarray
) -> Tables:
    """Move `current` towards `target` by one step of an exponential filter.

    A change of gain is most visible where the input does not change, so the step is limited there.

    Args:
        current: The tables of the previous frame.
        target: The latest prediction of the network.
        seconds: Time since the previous frame.
        sample: Block means of the frame: float32 R'G'B' from 0 to 1, shape (h, w, 3).
        is_static: Mask of the unchanged blocks, shape (h, w).
    """
    weight = -math.expm1(-seconds / SMOOTHING_SECONDS)
    tables = _interpolate_tables(current, target, weight)
    if is_static.mean() < _MIN_STATIC_FRACTION:
        return tables
    change = (apply_tables(tables, sample) - apply_tables(current, sample))[is_static]
    step = math.sqrt(np.square(change).mean())
    if step <= MAX_STATIC_STEP_STOPS:
        return tables
    return _interpolate_tables(current, target, weight * MAX_STATIC_STEP_STOPS / step)


def extend_tables(tables: Tables, region: Region, new_region: Region) -> Tables:
    """Resample a grid that spans `region` to span the larger `new_region`, and repeat its edges."""
    matrices = []
    for old, new, node_count in zip(region, new_region, tables.grid.shape[-2:], strict=True):
        old_nodes, new_nodes = (np.linspace(axis.start, axis.stop - 1, node_count) for axis in (old, new))
        matrices.append(np.array([np.interp(new_nodes, old_nodes, unit) for unit in np.eye(node_count)], np.float32))
    return tables._replace(grid=matrices[0].T @ tables.grid @ matrices[1])


def _interpolate_tables(start: Tables, end: Tables, weight: float) -> Tables:
    return LookupTables(*(first + (last - first) * weight for first, last in zip(start, end, strict=True)))
