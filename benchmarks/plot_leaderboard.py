"""Plot quality against speed. Usage: python benchmarks/plot_leaderboard.py CSV TEST_SET PNG."""

import sys

import pandas

from gmeval.leaderboards.plots import plot_quality_against_speed

if __name__ == "__main__":
    file, test_set, out = sys.argv[1:]
    table = pandas.read_csv(file)
    rows = table[(table.dataset == test_set) & ~table.method.str.startswith("gmlut-no-")].to_dict("records")
    plot_quality_against_speed(rows, "psnr_pq").savefig(out, dpi=110)
