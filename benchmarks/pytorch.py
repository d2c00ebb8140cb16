"""Time `PairDataset` and `gmlut.metrics` against their peers. It needs `pip install torchmetrics piq`."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from measure import UHD, measure_seconds, print_row, render_noisy_scene
from torch import Tensor

import gmdata
import gmlut
from gmdata.colour import compute_conversion_matrix, encode_pq
from gmdata.develop.tone_mapping import develop_scene
from gmdata.runtime.threads import limit_threads

# The peers import torchvision, which probes for a package named "pytorch" and would run this file again.
sys.modules["pytorch"] = None
import piq  # noqa: E402
from torchmetrics.functional import image as torchmetrics  # noqa: E402

BATCH_SIZE, CROP_SIDE = 16, 256
ScoreFunction = Callable[[Tensor, Tensor], dict[str, Tensor]]
PEERS = {
    "psnr": {
        "torchmetrics": partial(torchmetrics.peak_signal_noise_ratio, data_range=1.0, reduction="none", dim=(1, 2, 3)),
        "piq": partial(piq.psnr, reduction="none"),
    },
    "ssim": {
        "torchmetrics": partial(torchmetrics.structural_similarity_index_measure, data_range=1.0, reduction="none"),
        "piq": partial(piq.ssim, reduction="none", downsample=False),
    },
    "srsim": {"piq": partial(piq.srsim, reduction="none")},
}


def time_crops(directory: Path) -> None:
    """Time one crop against reading its whole 4K pair. Both use one thread, as a loader worker does."""
    gmdata.write_hdr(directory / "scene.exr", render_noisy_scene(1, UHD))
    for bits in (16, 8):
        root = directory / f"{bits}-bit"
        gmdata.build(directory / "scene.exr", root, split="train", gain_bits=bits, workers=gmdata.Workers(0))
        crops, whole_images = gmlut.PairDataset(root, crop=CROP_SIDE), gmlut.PairDataset(root)
        peers = {"`StoredPair.pair`": crops.pairs[0].pair, "`crop=None`": partial(whole_images.__getitem__, 0)}
        with limit_threads(1):
            seconds = measure_seconds(partial(crops.__getitem__, 0), 201)
            for name, read_pair in peers.items():
                job = f"`PairDataset`, one crop of a 4K pair with {bits}-bit gain; {name}"
                print_row(job, seconds, measure_seconds(read_pair), "30x", "one thread")


def compute_peer_scores(prediction: Tensor, reference: Tensor, metrics: list[str], peer: str) -> dict[str, Tensor]:
    """Convert BT.709 batches with the standards' formulas, and score them with `peer`, or else with piq."""
    to_nits = prediction.new_tensor(compute_conversion_matrix("bt709", "bt2020") * 203)
    nits = [(to_nits @ images.flatten(2)).view_as(images).clamp(1e-6, 1e4) for images in (prediction, reference)]
    domains = {}
    if any(name.endswith("_linear") for name in metrics):
        peak = nits[1].amax(dim=(1, 2, 3), keepdim=True)
        domains["linear"] = [(images / peak).clamp(max=1) for images in nits]  # piq rejects larger values
    if any(name.endswith("_pq") for name in metrics):
        domains["pq"] = [encode_pq(images) for images in nits]
    scores = {}
    for name in metrics:
        kind, domain = name.split("_")
        scores[name] = PEERS[kind].get(peer, PEERS[kind]["piq"])(*domains[domain])
    return scores


def _measure_scoring(function: ScoreFunction, prediction: Tensor, reference: Tensor) -> float:
    def score_batch() -> None:
        total = sum(score.sum() for score in function(prediction, reference).values())
        if prediction.requires_grad:
            torch.autograd.grad(total, prediction)
        total.item()  # waits for the device

    return measure_seconds(score_batch, 5)


def time_metrics(device: str) -> None:
    """Time `compute_scores` against the faster peer. Both start from the same batch of linear RGB."""
    images = [develop_scene(render_noisy_scene(seed, (CROP_SIDE, CROP_SIDE)))[1].pixels for seed in range(BATCH_SIZE)]
    reference = torch.stack([torch.from_numpy(pixels).permute(2, 0, 1) for pixels in images]).contiguous().to(device)
    names = [f"{kind}_{domain}" for domain in ("linear", "pq") for kind in PEERS]
    for needs_gradient in (False, True):
        prediction = (reference**0.9).requires_grad_(needs_gradient)
        for metrics in (names, *([name] for name in names)):
            peer_seconds = {
                peer: _measure_scoring(partial(compute_peer_scores, metrics=metrics, peer=peer), prediction, reference)
                for peer in PEERS[metrics[0].split("_")[0]]
            }
            seconds = _measure_scoring(partial(gmlut.metrics.compute_scores, metrics=metrics), prediction, reference)
            peer = min(peer_seconds, key=peer_seconds.__getitem__)
            label = "six metrics" if metrics is names else f"`{metrics[0]}`"
            job = f"`compute_scores`, {label}{' with gradient' if needs_gradient else ''}; {peer}"
            print_row(job, seconds, peer_seconds[peer], "2x", f"{BATCH_SIZE} crops of {CROP_SIDE}, {device}")


def main() -> None:
    """Print the rows of docs/speed.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("crops", "metrics"))
    parser.add_argument("--device", default="cpu", help="the device of the metrics")
    options = parser.parse_args()
    print("| Job; peer | Time | Peer | Ratio | Target | Notes |\n|---|--:|--:|--:|---|---|")
    if options.only != "metrics":
        with tempfile.TemporaryDirectory() as directory:
            time_crops(Path(directory))
    if options.only != "crops":
        time_metrics(options.device)


if __name__ == "__main__":
    main()
