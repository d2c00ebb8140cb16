"""The PU21 encoding (Mantiuk and Azimi, PCS 2021), in its `banding_glare` variant."""

from gmdata.kernels.jit import clamp, clamp_min, f32, inline, power

PEAK = 256.0  # the encoding of 100 cd/m², which PU21's metrics use as the data range
MIN_NITS, MAX_NITS = 0.005, 10_000
# The paper's parameters p1 to p7.
PARAMETERS = (0.353487901, 0.3734658629, 8.277049286e-05, 0.9062562627, 0.09150303166, 0.9099517204, 596.3148142)


@inline
def encode_pu21_scalar(nits: float) -> float:
    """Encode `nits`, clamped to [0.005, 10000] cd/m², and divide the result by `PEAK`."""
    p1, p2, p3, p4, p5, p6, p7 = PARAMETERS
    y = power(clamp(nits, MIN_NITS, MAX_NITS), p4)
    ratio = (f32(p1) + f32(p2) * y) / (f32(1) + f32(p3) * y)
    return clamp_min(f32(p7 / PEAK) * (power(ratio, p5) - f32(p6)), 0)
