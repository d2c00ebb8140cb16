import numpy as np
import pytest

import gmdata
from gmdata.dataset import pair_generation
from tests.gmdata.dataset.helpers import (
    build_dataset,
    downgrade_settings,
    write_own_pair,
    write_wide_gamut_pair,
)
from tests.support import compute_psnr_pq


@pytest.mark.parametrize("variants", [None, 2])
@pytest.mark.parametrize("primaries", ["bt709", "display-p3", "bt2020"])
def test_pair_has_the_narrowest_primaries_that_hold_both_renditions(tmp_path, primaries, variants):
    hdr = write_wide_gamut_pair(tmp_path, "a", primaries)
    dataset = build_dataset(tmp_path / "hdr", tmp_path / "set", sdr=tmp_path / "sdr", variants=variants).dataset
    pair = dataset.pairs()[0].pair()
    assert pair.sdr.primaries == primaries
    assert compute_psnr_pq(pair.hdr(), hdr) > 60
    expected_sdr = gmdata.read_sdr(tmp_path / "sdr/a.png").to_linear().to(primaries)
    np.testing.assert_allclose(pair.sdr.to_linear().pixels, expected_sdr.pixels, atol=0.005)


def test_sdr_codes_are_unchanged_if_their_primaries_suffice(shared, tmp_path):
    directory = shared / "protocol-pairs/hdrtv1k/test_set"
    result = build_dataset(directory / "test_hdr", tmp_path / "set", sdr=directory / "test_sdr", transfer="pq")
    pair = result.dataset["001"].pair()
    np.testing.assert_array_equal(pair.sdr.pixels, gmdata.read_sdr(directory / "test_sdr/001.png").pixels)
    assert compute_psnr_pq(pair.hdr(), gmdata.read_hdr(directory / "test_hdr/001.png", transfer="pq")) > 60


def test_rerun_rebuilds_only_the_clipped_version_1_pairs(tmp_path, monkeypatch):
    hdr = write_wide_gamut_pair(tmp_path, "wide")
    write_own_pair(tmp_path, "narrow")
    with monkeypatch.context() as patch:
        patch.setattr(pair_generation, "widen_primaries", lambda sdr, hdr: sdr)
        clipped = build_dataset(tmp_path / "hdr", tmp_path / "set", sdr=tmp_path / "sdr").dataset["wide"]
    assert compute_psnr_pq(clipped.pair().hdr(), hdr) < 40
    downgrade_settings(tmp_path / "set")

    result = build_dataset(tmp_path / "hdr", tmp_path / "set", sdr=tmp_path / "sdr")
    assert result.built_count == 1
    assert compute_psnr_pq(result.dataset["wide"].pair().hdr(), hdr) > 60
    assert "unchecked_origins" not in result.dataset.settings
