"""Helpers for the tests of `gmdata.dataset`."""

import json

import numpy as np

import gmdata
from gmdata.formats import png
from tests.support import IN_PROCESS, create_renditions, write_file


def build_dataset(sources, out, **options):
    return gmdata.build(sources, out, **{"workers": IN_PROCESS} | options)


def get_splits(result):
    return {entry.id: entry.split for entry in result.dataset.entries}


def get_recipes(result):
    return {entry.id: entry.recipe for entry in result.dataset.entries}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and "gmlut" not in path.name}


def write_sdr(path, sdr):
    return write_file(path, png.encode_sdr_png(sdr))


def write_own_pair(directory, name, seed=0):
    """Write `hdr/NAME.exr` and `sdr/NAME.png`."""
    sdr, hdr = create_renditions(seed)
    gmdata.write_hdr(directory / f"hdr/{name}.exr", hdr)
    write_sdr(directory / f"sdr/{name}.png", sdr)


def write_wide_gamut_pair(directory, name, primaries="bt2020"):
    """Write a BT.709 SDR image, and an HDR image with saturated colours of `primaries`. Return the latter."""
    pixels = create_renditions(1)[1].pixels * np.float32([0.01, 1, 0.01])
    hdr = gmdata.HdrImage(pixels, primaries)
    gmdata.write_hdr(directory / f"hdr/{name}.exr", hdr)
    write_sdr(directory / f"sdr/{name}.png", gmdata.SdrImage.from_linear(hdr.to("bt709")))
    return hdr


def downgrade_settings(root):
    """Reduce `dataset.json` to the keys that release 0.1.0 wrote."""
    settings = json.loads((root / "dataset.json").read_text())
    keys = ("format_version", "test", "val", "seed")
    (root / "dataset.json").write_text(json.dumps({key: settings[key] for key in keys if key in settings}))


RAISE_NAMES = [f"r{index:08x}t" for index in range(6)]


def format_raise_table(base_url, delimiter=","):
    rows = [["File", "NEF", "Artist", "Device", "Saturation", "Saturation", "Keywords"]]
    for index, name in enumerate(RAISE_NAMES):
        camera, keywords = ("Nikon D7000", "Indoor; people") if index % 2 else ("Nikon D70", "outdoor")
        rows.append([name, f"{base_url}/{name}.NEF", "Zoë Owner", camera, "0", "", f'"{keywords}"'])
    return "".join(delimiter.join(row) + "\r\n" for row in rows)
