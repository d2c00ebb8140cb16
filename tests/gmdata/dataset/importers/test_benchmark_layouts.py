"""Builds from the layouts of public benchmarks. The expected references follow the benchmarks' own formulas."""

import colour
import imagecodecs
import numpy as np
import pytest
import tifffile
from scipy.ndimage import zoom

import gmdata
from gmdata.dataset.splits import find_test_leaks
from tests.gmdata.dataset.helpers import build_dataset, get_splits
from tests.support import IN_PROCESS, compute_psnr_pq, create_renditions, write_file, write_scenes

SIZE = (32, 48)


def write_png(path, codes):
    write_file(path, imagecodecs.png_encode(np.ascontiguousarray(codes)))


def read_png(path):
    return imagecodecs.png_decode(path.read_bytes())


def write_scalar(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, value)


def write_hdrtv1k(root, split, name, seed, scale=1.0):
    sdr, hdr = create_renditions(seed, SIZE)
    directory = root / {"train": "training_set", "test": "test_set"}[split]
    nits = gmdata.HdrImage(hdr.pixels * scale, "bt709").to("bt2020").pixels * 203
    codes = np.rint(colour.models.eotf_inverse_ST2084(nits) * 65535).astype("u2")
    write_png(directory / f"{split}_hdr/{name}.png", codes)
    write_png(directory / f"{split}_sdr/{name}.png", sdr.pixels)
    return sdr.pixels, gmdata.HdrImage(colour.models.eotf_ST2084(codes / 65535) / 203, "bt2020")


def write_gmnet(directory, name, seed, is_real):
    sdr = create_renditions(seed, SIZE)[0].pixels
    gain_codes = sdr[::2, ::2, 2] if is_real else sdr[..., 2]
    write_png(directory / f"image/{name}.png", sdr)
    write_png(directory / f"thumbnail/{name}.png", sdr[::4, ::4])
    write_png(directory / f"gainmap/{name}.png", gain_codes)
    write_scalar(directory / f"metadata/{name}.npy", np.float32(3.5))
    gain = zoom(3.5 * gain_codes / 255, 2 if is_real else 1, order=1, mode="nearest", grid_mode=True)
    return sdr, gmdata.HdrImage((sdr / 255) ** 2.2 * np.minimum(2**gain, 5 if is_real else 8)[..., None])


def write_ntire(root, name, seed, directories=("", "", "")):
    sdr, hdr = create_renditions(seed, SIZE)
    values = np.maximum(hdr.pixels, 0) ** (1 / 2.24) * 2
    ratio = 65535 / float(values.max())
    codes = np.rint(values * ratio).astype("u2")
    input_directory, reference_directory, ratio_directory = (root / directory for directory in directories)
    for exposure in ["medium"] if directories[0] else ["short", "medium", "long"]:
        write_scalar(ratio_directory / f"{name}_exposures.npy", [-2, 0, 2])
        write_png(input_directory / f"{name}_{exposure}.png", sdr.pixels if exposure == "medium" else sdr.pixels // 2)
    write_png(reference_directory / f"{name}_gt.png", codes)
    write_scalar(ratio_directory / f"{name}_alignratio.npy", ratio)
    return sdr.pixels, gmdata.HdrImage((codes / ratio) ** 2.24)


WRITERS = {
    "hdrtv1k": lambda root, split, seed: write_hdrtv1k(root, split, "001", seed),
    "gmnet synthetic": lambda root, split, seed: write_gmnet(root / split, "IMG_001", seed, is_real=False),
    "gmnet real": lambda root, split, seed: write_gmnet(root / f"{split}_set", "IMG_001", seed, is_real=True),
    "ntire2021 flat": lambda root, split, seed: write_ntire(root / split.title(), "0000", seed),
    "ntire2021 HDRUNet": lambda root, split, seed: write_ntire(
        root / split, "0000", seed, ("medium", "gt", "alignratio")
    ),
}


@pytest.mark.parametrize("layout", WRITERS)
def test_pairs_rebuild_the_reference_and_keep_their_split(tmp_path, caplog, layout):
    expected = {split: WRITERS[layout](tmp_path / "in", split, seed) for seed, split in enumerate(["train", "test"])}
    result = build_dataset(tmp_path / "in", tmp_path / "set")
    assert not result.failures
    assert "Skipping" not in caplog.text
    name = {"hdrtv1k": "001", "gmnet": "IMG_001", "ntire2021": "0000"}[kind := layout.split()[0]]
    assert get_splits(result) == {name: "test", f"train_{name}": "train"}
    for stored in result.dataset.pairs():
        sdr, hdr = expected[stored.entry.split]
        assert stored.entry.kind == kind
        np.testing.assert_array_equal(stored.sdr().pixels, sdr)
        assert compute_psnr_pq(stored.pair().hdr(), hdr) > 80
    assert build_dataset(tmp_path / "in", tmp_path / "set").built_count == 0


@pytest.mark.parametrize("scale", [1.0, 1.1], ids=["identical", "similar"])
def test_official_splits_are_kept_despite_duplicates(tmp_path, caplog, scale):
    write_hdrtv1k(tmp_path / "in", "train", "0500", seed=0)
    write_hdrtv1k(tmp_path / "in", "test", "001", seed=0, scale=scale)
    result = build_dataset(tmp_path / "in", tmp_path / "set")
    assert (get_splits(result), result.failures) == ({"0500": "train", "001": "test"}, [])
    assert "official splits are kept" in caplog.text
    assert gmdata.verify_dataset(tmp_path / "set", IN_PROCESS) == []
    assert "These are a benchmark's splits" in caplog.text
    test_row, training_row = result.dataset.entries
    assert bool(find_test_leaks([training_row], [test_row])) == (scale == 1)


def test_test_frame_that_is_an_own_training_image_is_rejected(tmp_path):
    gmdata.write_hdr(tmp_path / "own.exr", write_hdrtv1k(tmp_path / "in", "test", "001", seed=0)[1])
    build_dataset(tmp_path / "own.exr", tmp_path / "set", split="train")
    (failure,) = build_dataset(tmp_path / "in", tmp_path / "set").failures
    assert "would leak between splits" in failure.reason


def test_results_are_skipped_and_sources_outside_the_benchmark_are_built(tmp_path, caplog):
    gmdata.write_hdr(
        tmp_path / "in/gmnet/results/IMG_001_pd.tif", write_gmnet(tmp_path / "in/gmnet/test", "IMG_001", 0, False)[1]
    )
    write_scenes(tmp_path / "in/scenes", [1])
    result = build_dataset(tmp_path / "in", tmp_path / "set")
    assert (sorted(get_splits(result)), result.failures) == (["IMG_001", "scene01"], [])
    assert "in/gmnet/results/IMG_001_pd.tif" in caplog.text


def test_incomplete_samples_fail_and_changed_metadata_rebuilds(tmp_path):
    for seed in range(3):
        write_hdrtv1k(tmp_path / "in/a", "test", f"00{seed}", seed)
        write_gmnet(tmp_path / "in/b/test", f"IMG_00{seed}", seed + 3, False)
    for path in ("a/test_set/test_sdr/000.png", "a/test_set/test_hdr/001.png", "b/test/metadata/IMG_000.npy"):
        (tmp_path / "in" / path).unlink()
    write_png(tmp_path / "in/a/test_set/test_sdr/002.png", np.ones((64, 96, 3), "u1"))
    result = build_dataset(tmp_path / "in", tmp_path / "set", long_side=24)
    assert list(get_splits(result)) == ["IMG_001", "IMG_002"]
    reasons = ["has no SDR image", "is 96 x 64", "has no HDR image", "IMG_000.npy"]
    assert [reason in failure.reason for reason, failure in zip(reasons, result.failures, strict=True)] == [True] * 4
    write_scalar(tmp_path / "in/b/test/metadata/IMG_001.npy", 1.0)
    assert build_dataset(tmp_path / "in", tmp_path / "set").built_count == 1


def test_split_options_and_layouts_without_official_splits(tmp_path, caplog):
    for seed in range(2):
        write_ntire(tmp_path / "flat", f"000{seed}", seed)
    assert sorted(get_splits(build_dataset(tmp_path / "flat", tmp_path / "a", test=1, val=1)).values()) == [
        "test",
        "val",
    ]
    write_hdrtv1k(tmp_path / "in", "test", "001", 0)
    assert get_splits(build_dataset(tmp_path / "in", tmp_path / "b", split="val")) == {"001": "val"}
    assert "--split overrides the official split" in caplog.text
    assert get_splits(build_dataset(tmp_path / "in", tmp_path / "c", val=1, transfer="hlg")) == {"001": "test"}
    assert "--test and --val do not apply" in caplog.text
    assert "Ignoring --transfer" in caplog.text


def test_sdr_option_still_gives_own_pairs(tmp_path):
    write_hdrtv1k(tmp_path, "test", "001", 0)
    directory = tmp_path / "test_set"
    result = build_dataset(directory / "test_hdr", tmp_path / "set", sdr=directory / "test_sdr", transfer="pq")
    assert [entry.kind for entry in result.dataset.entries] == ["own-pair"]


@pytest.mark.parametrize("name", ["hdrtv1k", "gmnet-synthetic", "gmnet-real", "ntire2021"])
def test_real_layouts_are_test_sets_that_rebuild_the_official_references(shared, tmp_path, name):
    root = shared / "protocol-pairs" / name
    result = build_dataset(root, tmp_path / "set")
    assert (list(get_splits(result).values()), result.failures) == (["test", "test"], [])
    for stored in result.dataset.pairs():
        hdr, pair_id = stored.pair().hdr(), stored.entry.id
        if name == "hdrtv1k":
            nits = colour.models.eotf_ST2084(read_png(root / f"test_set/test_hdr/{pair_id}.png") / 65535)
            assert compute_psnr_pq(hdr, gmdata.HdrImage(nits / 203, "bt2020")) > 65
        elif name == "ntire2021":
            values = read_png(root / f"ref/{pair_id}_gt.png") / np.load(root / f"ref/{pair_id}_alignratio.npy")
            np.testing.assert_allclose(hdr.pixels, values**2.24, rtol=2e-4, atol=3e-6)
        elif name == "gmnet-synthetic":  # written by GMNet's test script
            expected = 8 * tifffile.imread(root / f"results/{pair_id}_gt.tif")
            np.testing.assert_allclose(hdr.pixels, expected, rtol=2e-4, atol=3e-6)
        else:  # the official score of the given prediction
            error = hdr.pixels / 5 - tifffile.imread(root / f"results/{pair_id}_pd.tif")
            expected = {"IMG_001": 40.5230611, "IMG_002": 32.5980993}[pair_id]
            assert -10 * np.log10(np.mean(error**2, dtype=float)) == pytest.approx(expected, abs=1e-3)
