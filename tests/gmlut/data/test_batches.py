import numpy as np
import pytest
import torch

import gmdata
from gmdata.colour import get_luminance_weights
from gmlut.data.batches import BatchDataset
from gmlut.data.pixel_cache import build_pixel_cache
from tests.support import IN_PROCESS


@pytest.mark.parametrize("is_scattered", [False, True])
def test_positions_follow_crops_flips_and_rotations(tmp_path, is_scattered):
    """The image encodes its own coordinates, so each pixel must equal the thumbnail at its position."""
    y, x = np.meshgrid(np.linspace(0, 255, 300), np.linspace(0, 255, 400), indexing="ij")
    sdr = gmdata.SdrImage(np.dstack([x, y, (x + y) / 2]).round().astype(np.uint8))
    gmdata.write_hdr(tmp_path / "a.jpg", gmdata.HdrImage(sdr.to_linear().pixels * 2), sdr)
    pairs = gmdata.build(tmp_path / "a.jpg", tmp_path / "set", workers=IN_PROCESS).dataset.pairs()
    cache_path = build_pixel_cache(pairs, tmp_path) if is_scattered else None

    view, target = BatchDataset(pairs, cache_path, 40, augment="all", batch_size=64)[0]

    grid = view.position.permute(0, 2, 3, 1) * 2 - 1
    expected = torch.nn.functional.grid_sample(view.thumbnail, grid, align_corners=True)
    torch.testing.assert_close(view.sdr, expected, atol=4 / 255, rtol=0)
    torch.testing.assert_close(target.hdr, 2 * ((view.sdr + 0.055) / 1.055) ** 2.4, atol=0.04, rtol=0.05)
    assert len(view.thumbnail.unique(dim=0)) == 8


@pytest.mark.parametrize("use_crops", [False, True])
def test_max_gain_is_that_of_the_whole_pair(dataset, tmp_path, use_crops):
    pairs = dataset.pairs("train")
    batches = BatchDataset(pairs, build_pixel_cache(pairs, tmp_path), 4, use_crops=use_crops)
    view, _ = batches.create_batch([(index, 0) for index in range(len(pairs))])
    assert view.sdr.shape[2:] == ((4, 4) if use_crops else (1, 4))
    for stored, max_gain in zip(pairs, view.max_gain.tolist(), strict=True):
        weights = get_luminance_weights(stored.entry.primaries)
        sdr, hdr = stored.sdr().to_linear().pixels @ weights, stored.pair().hdr().pixels @ weights
        low, high = np.percentile(np.log2((hdr + 1 / 64) / (sdr + 1 / 64)), [99.82, 99.98])  # sampling error
        assert low - 1e-4 <= max_gain <= high + 1e-4
