"""Compare the gain maps of several data sets, and plot docs/gain-statistics.png."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import gmdata

BIN_CENTRES = np.arange(8, 256, 16)  # SDR codes
MAX_PAIRS = 300


class GainStatistics(NamedTuple):
    """Statistics of one gain map, in stops."""

    mean_by_bin: np.ndarray  # shape (16,); NaN for a bin with few pixels
    local_deviation: float  # of the gain that the SDR code does not explain
    channel_deviation: float


def compute_statistics(pair: gmdata.Pair) -> GainStatistics:
    """Compute the statistics on a regular sample of about 512 pixels along the long side."""
    step = max(1, max(pair.gain.shape) // 512)
    codes, gain = pair.sdr.pixels[::step, ::step].ravel(), pair.gain[::step, ::step]
    sums, counts = np.bincount(codes, gain.ravel(), 256), np.bincount(codes, minlength=256)
    residual = gain.ravel() - (sums / np.maximum(counts, 1))[codes]
    sums, counts = sums.reshape(16, 16).sum(axis=1), counts.reshape(16, 16).sum(axis=1)
    means = np.where(counts > 50, sums / np.maximum(counts, 1), np.nan)
    return GainStatistics(means, float(residual.std()), float(gain.std(axis=2).mean()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", metavar="LABEL=DATASET")
    parser.add_argument("--out", type=Path, default="gain-statistics.png")
    options = parser.parse_args()
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    mean_axes, local_axes, channel_axes = figure.subplots(1, 3, width_ratios=[2, 1, 1])
    for index, argument in enumerate(options.datasets):
        label, root = argument.split("=")
        pairs = gmdata.Dataset(root).pairs()
        results = [compute_statistics(stored.pair()) for stored in pairs[:: -(-len(pairs) // MAX_PAIRS)]]
        low, median, high = np.nanpercentile([result.mean_by_bin for result in results], [25, 50, 75], axis=0)
        mean_axes.plot(BIN_CENTRES, median, label=label)
        mean_axes.fill_between(BIN_CENTRES, low, high, alpha=0.15)
        local = [result.local_deviation for result in results]
        channel = [result.channel_deviation for result in results]
        style = {"boxprops": {"facecolor": f"C{index}", "alpha": 0.6}, "medianprops": {"color": "black"}}
        for axes, values in ((local_axes, local), (channel_axes, channel)):
            axes.boxplot(values, positions=[index], widths=0.6, showfliers=False, patch_artist=True, **style)
        medians = [*median[[2, 7, 12, 15]], np.median(local), np.median(channel)]
        print(f"| {label} | " + " | ".join(f"{value:.2f}" for value in medians) + " |")
    mean_axes.set(xlabel="SDR code", ylabel="Stops", title="Gain by level: median and quartiles")
    mean_axes.legend()
    local_axes.set(title="Local variation", xticks=[], ylim=(0, None))
    channel_axes.set(title="Colour spread", xticks=[], ylim=(0, None))
    figure.savefig(options.out, dpi=90)
