import numpy as np
from PIL import Image

import gmdata
from tests.support import invoke_command, write_file


def test_figure_shows_the_extreme_pairs_and_counts_each_split(dataset, tmp_path):
    *cells, histogram = gmdata.plot_contact_sheet(dataset.root, tmp_path / "sheet.png", count=2).axes
    pairs = sorted(dataset.pairs(), key=lambda stored: stored.entry.qmax)
    for axes, stored in zip(cells, [pairs[0], pairs[-1]], strict=True):
        row = stored.entry
        assert axes.get_title() == f"{row.id} ({row.split}), Qmax {row.qmax:.2f}"
        sdr, gain = np.hsplit(axes.images[0].get_array(), 2)
        np.testing.assert_allclose(sdr, stored.sdr().pixels / 255, atol=1e-6)
        np.testing.assert_allclose(gain, np.clip((stored.gain() + 1) / 4, 0, 1), atol=1e-6)
    assert [text.get_text() for text in histogram.get_legend().texts] == ["train", "val", "test"]
    assert [sum(bars.datavalues) for bars in histogram.containers] == [8, 2, 2]


def test_command_replaces_only_its_own_sheet(dataset, tmp_path):
    path = write_file(tmp_path / "sheet.png", b"user data")
    arguments = ["gmdata", "sheet", dataset.root, "--out", path, "--count", 1]
    assert invoke_command(*arguments).exit_code == 1
    assert path.read_bytes() == b"user data"
    assert invoke_command(*arguments, "--overwrite").exit_code == 0
    assert invoke_command(*arguments).exit_code == 0
    assert Image.open(path).format == "PNG"
