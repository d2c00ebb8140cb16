"""Constants from standards. This module has no dependencies."""

SDR_WHITE_NITS = 203.0  # ITU-R BT.2408: the luminance of linear RGB 1.0

# The reference display for HLG: ITU-R BT.2100, table 5
HLG_PEAK_NITS, HLG_GAMMA = 1000.0, 1.2

# SMPTE ST 2084
PQ_M1, PQ_M2 = 2610 / 16384, 2523 / 4096 * 128
PQ_C1, PQ_C2, PQ_C3 = 3424 / 4096, 2413 / 4096 * 32, 2392 / 4096 * 32
PQ_PEAK_NITS = 10000.0
