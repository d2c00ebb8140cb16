"""Scoring of an HDR video, frame by frame. Importing this module needs PyAV."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import cast

from tqdm import tqdm

from gmdata.errors import attach_error_path
from gmdata.image import HdrImage
from gmdata.runtime.hashing import compute_digest, compute_sha256
from gmdata.video.reader import count_common_frames, open_video
from gmdata.video.yuv import YuvFrame

from .protocol import Protocol
from .score_file import ScoreRow
from .scoring import create_comparison
from .temporal import BlockLevels, compute_temporal_error


def score_frames(prediction: Path, reference: Path, protocol: Protocol, metrics: tuple[str, ...]) -> list[ScoreRow]:
    """Return one row for each frame of two PQ or HLG videos. Frames are paired by their index, and scored upright."""
    frame_count = count_common_frames(prediction, reference)
    sha256 = compute_sha256(reference)
    rows, previous = [], None
    with closing(_read_images(prediction)) as predictions, closing(_read_images(reference)) as references:
        pairs = zip(predictions, references, strict=True)
        for index, images in enumerate(tqdm(pairs, "scoring", frame_count, leave=False, disable=None, unit="frame")):
            with attach_error_path(prediction):
                scores = create_comparison(*images, protocol, metrics).compute_scores()
            height, width = images[1].pixels.shape[:2]
            name, fingerprint = f"{reference.stem}/{index:06}", f"g{compute_digest(sha256, index)}"
            row = ScoreRow(name=name, width=width, height=height, gt_fingerprint=fingerprint, group=reference.stem)
            levels = BlockLevels.measure(*images)
            if previous is not None and (error := compute_temporal_error(previous, levels)) is not None:
                row["temporal_error"] = error
            previous = levels
            rows.append(cast(ScoreRow, {**row, **scores}))
    return rows


def _read_images(path: Path) -> Generator[HdrImage]:
    with open_video(path) as reader, attach_error_path(path):
        for frame in reader.read_frames():
            yield YuvFrame.from_av(frame).to_hdr()
