"""Helpers for the tests of scoring and leaderboards."""

import numpy as np

import gmdata
from gmeval import Protocol, ScoreSet
from tests.support import invoke_command, write_scenes

BASE_SCORES = np.random.default_rng(0).normal(30, 4, 40)
NOISE = np.random.default_rng(1).normal(0, 0.5, 40)
SPECIAL_NAME = '=1+1 <script>window.ran=1</script> & é_"x" | $y$ 50%'


def write_score_file(path, scores=BASE_SCORES, protocol=None, fingerprint_prefix="g", groups=None, **metadata):
    rows = [
        {
            "name": f"p{index}",
            "psnr_pq": float(score),
            "delta_e_itp": 50 - min(score, 50),
            "width": 4,
            "height": 4,
            "gt_fingerprint": f"{fingerprint_prefix}{index:03}",
        }
        for index, score in enumerate(scores)
    ]
    if groups is not None:
        rows = [row | {"group": group} for row, group in zip(rows, groups, strict=True)]
    directories = {"predictions": str(path.parent / "pred"), "references": str(path.parent / "gt")}
    metadata = {"dataset": "scenes", **directories, **metadata}
    ScoreSet(("psnr_pq", "delta_e_itp"), rows, (protocol or Protocol()).to_columns(), metadata).write(path)
    return path


def write_image_pairs(root, count=2):
    """Write references to `root/gt`, and darker predictions to `root/pred`."""
    for path in write_scenes(root / "gt", range(count)):
        reference = gmdata.read_hdr(path)
        gmdata.write_hdr(root / "pred" / path.name, gmdata.HdrImage(reference.pixels * 0.8, reference.primaries))


def invoke_score(root, *options):
    """Score `root/pred` against `root/gt` into `root/scores.csv`."""
    arguments = [root / "pred", root / "gt", "--out", root / "scores.csv", "--workers", 0]
    return invoke_command("gmeval", "score", *arguments, *options)
