"""Inputs for the kernel tests."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

deterministic_examples = settings(derandomize=True, deadline=None, max_examples=40, database=None)
image_sizes = st.tuples(st.integers(1, 70), st.integers(1, 140))


def create_noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)
