import av
import numpy as np
import pytest

import gmeval
from gmdata.colour import decode_pq
from gmdata.errors import InputError
from tests.gmlut.video.support import write_clip
from tests.support import invoke_command


def write_grey_clip(path, codes, transfer=16, width=32):
    """Write one uniform 10-bit frame for each luma code, without loss."""
    frames = [av.VideoFrame(width, 32, "yuv420p10le") for _ in codes]
    for frame, code in zip(frames, codes, strict=True):
        for plane, value in zip(frame.planes, (code, 512, 512), strict=True):
            np.frombuffer(plane, np.uint16).fill(value)
    return write_clip(path, frames, codec="ffv1", color_trc=transfer, color_primaries=9, colorspace=9)


def test_frames_are_scored_with_a_temporal_error(tmp_path):
    reference = write_grey_clip(tmp_path / "gt.mkv", [500, 500, 500, 300])
    prediction = write_grey_clip(tmp_path / "pred.mkv", [510, 510, 520, 310])
    arguments = "gmeval", "score", prediction, reference, "--metrics", "psnr_pq", "--out", tmp_path / "scores.csv"
    assert "2 frame pairs" in invoke_command(*arguments).stdout
    assert invoke_command(*arguments).exit_code == 0  # it owns the score file
    rows = gmeval.ScoreSet.read(tmp_path / "scores.csv").rows
    assert [row["name"] for row in rows] == [f"gt/00000{index}" for index in range(4)]
    expected_psnr = 20 * np.log10(876 / np.array([10, 10, 20, 10]))
    np.testing.assert_allclose([row["psnr_pq"] for row in rows], expected_psnr, atol=0.02)
    levels = np.log2(decode_pq((np.array([510, 520]) - 64) / 876) / 203 + 1 / 64)
    expected_errors = [None, 0, pytest.approx(levels[1] - levels[0], abs=1e-3), None]
    assert [row.get("temporal_error") for row in rows] == expected_errors


def test_reference_white_is_the_same_in_hlg_and_pq(tmp_path):
    hlg, pq = write_grey_clip(tmp_path / "hlg.mkv", [721], 18), write_grey_clip(tmp_path / "pq.mkv", [573])
    assert gmeval.score_folder(hlg, pq, metrics="psnr_pq").means()["psnr_pq"] > 60  # ITU-R BT.2408


@pytest.mark.parametrize(
    ("options", "message"),
    [({"codes": [500] * 2}, "has 2 frames"), ({"transfer": 1}, "is not HDR"), ({"width": 48}, "sizes differ")],
)
def test_mismatched_videos_are_rejected(options, message, tmp_path):
    prediction = write_grey_clip(tmp_path / "pred.mkv", **{"codes": [500]} | options)
    with pytest.raises(InputError, match=f"pred.mkv: {message}"):
        gmeval.score_folder(prediction, write_grey_clip(tmp_path / "gt.mkv", [500]), metrics="psnr_pq")
