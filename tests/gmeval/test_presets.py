import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.metrics import peak_signal_noise_ratio

import gmdata
import gmeval
from gmdata import InputError
from gmeval import Protocol, ScoreSet
from gmeval.presets import PRESETS
from tests.gmdata.formats.test_benchmarks import write_gmnet_split, write_png
from tests.gmeval.support import write_score_file
from tests.support import IN_PROCESS, invoke_command


def score_preset(root, preset, predictions="pred", **options):
    return gmeval.score_folder(root / predictions, root / "gt", preset=preset, workers=IN_PROCESS, **options)


@pytest.mark.parametrize("preset", PRESETS)
def test_preset_matches_the_official_scorer(shared, tmp_path, preset):
    root = shared / "protocol-pairs"
    [case] = [case for case in json.loads((root / "expected.json").read_text()) if case["preset"] == preset]
    arguments = [root / case["pred"], root / case["gt"], "--out", tmp_path / "scores.csv", "--workers", 0]
    result = invoke_command("gmeval", "score", *arguments, "--preset", preset)
    assert [line.split()[0] for line in result.stdout.splitlines()[1:]] == list(case["tolerance"])
    table = pd.read_csv(tmp_path / "scores.csv", dtype={"name": str}).set_index("name")
    assert set(table.preset) == {preset}
    assert list(table.index) == list(case["scores"])
    for column, tolerance in case["tolerance"].items():
        expected = [scores[column] for scores in case["scores"].values()]
        assert list(table[column]) == pytest.approx(expected, abs=tolerance)


def test_gmnet_predictions_are_not_clipped_and_may_state_their_own_unit(tmp_path):
    codes, gain_codes = write_gmnet_split(tmp_path / "gt/test", gain_size=(8, 12))
    reference = (codes / 255) ** 2.2 * 2 ** (gain_codes[..., None] / 255 * 2.5) / 8
    prediction = reference + np.random.default_rng(0).normal(0, 0.3, reference.shape)
    (tmp_path / "pred").mkdir()
    tifffile.imwrite(tmp_path / "pred/IMG_001_sdr_pd.tif", prediction, photometric="rgb")
    gmdata.write_hdr(tmp_path / "exr/IMG_001_sdr.exr", gmdata.HdrImage(prediction * 8))
    for directory in ("pred", "exr"):
        means = score_preset(tmp_path, "gmnet-synthetic", directory, metrics="default,ssim_linear").means()
        for column, peak in (("psnr_linear", reference.max()), ("psnr_linear_fixed_peak", 1)):
            expected = peak_signal_noise_ratio(reference, prediction, data_range=peak)
            assert means[column] == pytest.approx(expected, abs=1e-3)


def write_ntire_image(directory, name, values):
    ratio = 65535 / values.max()
    codes = np.rint(values * ratio).astype("u2")
    write_png(directory / name, codes)
    np.save(directory / "0000_alignratio.npy", ratio)
    return codes / ratio


def test_ntire_prediction_needs_its_own_ratio(tmp_path):
    values = np.random.default_rng(0).random((8, 12, 3)) * 4
    reference = write_ntire_image(tmp_path / "gt", "0000_gt.png", values)
    prediction = write_ntire_image(tmp_path / "pred", "0000.png", values**1.1)
    write_png(tmp_path / "gt/0000_medium.png", values.astype("u1"))
    scale = np.percentile(reference**2.24, 99)
    mapped = [np.log(1 + 5000 * np.tanh(image**2.24 / scale)) / np.log(5001) for image in (reference, prediction)]
    expected = {
        "psnr_l": peak_signal_noise_ratio(reference, prediction, data_range=reference.max()),
        "psnr_mu": peak_signal_noise_ratio(*mapped, data_range=1),
    }
    first = score_preset(tmp_path, "ntire2021", out=tmp_path / "scores.csv")
    assert first.means() == pytest.approx(expected, abs=1e-3)

    np.save(tmp_path / "gt/0000_alignratio.npy", 1.0)  # a rerun replaces its score file, with a new fingerprint
    second = score_preset(tmp_path, "ntire2021", out=tmp_path / "scores.csv")
    assert second.rows[0]["gt_fingerprint"] != first.rows[0]["gt_fingerprint"]

    shutil.copy(tmp_path / "pred/0000.png", tmp_path / "gt")
    [failure] = score_preset(tmp_path, "ntire2021", "gt").failures
    assert "needs its own 0000_alignratio.npy" in failure.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "gmnet-real", "--primaries", "bt2020"], "sets --primaries"),
        (["--preset", "hdrtv1k", "--pred-transfer", "hlg"], "got transfer=hlg"),
        (["--preset", "gmnet-real"], "no subdirectory image"),
        (["--preset", "ntire2021"], "ID_gt.png"),
        (["--metrics", "psnr_linear_fixed_peak"], "needs a GMNet preset"),
    ],
)
def test_invalid_combination_is_rejected(tmp_path, options, message):
    result = invoke_command("gmeval", "score", tmp_path, tmp_path, "--out", tmp_path / "scores.csv", *options)
    assert result.exit_code != 0
    assert message in result.stderr


def test_protocol_rejects_a_setting_that_contradicts_its_preset():
    with pytest.raises(InputError, match="sets white_nits=100, got 800"):
        Protocol(white_nits=800, preset="gmnet-synthetic")


@pytest.mark.parametrize("presets", [("gmnet-real", "ntire2021"), (None, "hdrtv1k"), ("hdrtv1k", None)])
def test_different_presets_are_not_ranked_together(tmp_path, presets):
    files = [write_score_file(tmp_path / f"{name}.csv", protocol=Protocol(preset=name)) for name in presets]
    assert [ScoreSet.read(path).protocol.get("preset") for path in files] == list(presets)
    with pytest.raises(InputError, match=r"different protocol .* preset"):
        gmeval.build_leaderboard(files)
