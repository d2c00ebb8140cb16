"""Measure how time and the main process's memory grow with the number of 16 x 16 pairs."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import measure_peak_gigabytes

from gmdata import HdrImage, SdrImage
from gmdata.formats import ultrahdr

JOBS = {
    "Build": "gmdata.build('sources', 'dataset', test=0.5)",
    "Add ten": "gmdata.build(['sources', 'added'], 'dataset')",
    "Verify": "assert not gmdata.verify_dataset('dataset')",
    "Open for training": "import gmlut; gmlut.train('dataset', 'run', steps=1, pixels=0, crop=16, model='svdlut')",
    "Score": "gmeval.score_folder('predictions', 'sources', 'scores.csv', metrics='psnr_pq').means()",
}


def write_images(directory: Path, count: int, seed: int) -> None:
    """Write `count` Ultra HDR files of noise."""
    rng = np.random.default_rng(seed)
    directory.mkdir()
    for index in range(count):
        sdr = SdrImage(rng.integers(256, size=(16, 16, 3), dtype=np.uint8))
        hdr = HdrImage(sdr.to_linear().pixels ** 2 * 4)
        (directory / f"{index}.jpg").write_bytes(ultrahdr.encode_ultrahdr(ultrahdr.encode_base(sdr), hdr))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[10_000, 100_000])
    print("| Job | Pairs | Seconds | MB |\n|---|--:|--:|--:|")
    for pair_count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as work_directory, contextlib.chdir(work_directory):
            write_images(Path("sources"), pair_count, seed=0)
            write_images(Path("predictions"), pair_count, seed=1)
            write_images(Path("added"), 10, seed=2)
            for job, code in JOBS.items():
                start = time.perf_counter()
                gigabytes = measure_peak_gigabytes(f"import gmdata, gmeval; {code}")
                seconds = time.perf_counter() - start
                print(f"| {job} | {pair_count:,} | {seconds:.1f} | {gigabytes * 1e3:.0f} |", flush=True)
