import io
from dataclasses import replace

import numpy as np
import pytest
import rawpy
from PIL import Image

import gmdata
from gmdata import HdrImage, SdrImage
from gmdata.dataset.perceptual_hash import compute_perceptual_hash
from gmdata.dataset.splits import find_test_leaks
from gmdata.develop.tone_mapping import develop_scene
from gmdata.synthetic import encode_dng, render_scene
from tests.gmdata.dataset.helpers import build_dataset
from tests.support import write_file

EXPOSURE = {"exposure_seconds": 0.004, "f_number": 5.0, "iso": 200.0, "focal_length_mm": 20.0}


@pytest.fixture
def create_row(dataset):
    def create(source, image, **columns):
        kind = "scene" if source.endswith(".exr") else "raw"
        perceptual_hash = compute_perceptual_hash(image.pixels)
        template = dataset.entries[0]
        return replace(
            template,
            source=source,
            source_sha256=source,
            kind=kind,
            perceptual_hash=perceptual_hash,
            **columns,
        )

    return create


def test_cropped_and_rotated_export_cannot_enter_another_split(tmp_path):
    raw_path = write_file(tmp_path / "raw/a.dng", encode_dng(render_scene(0, (192, 256))))
    export = develop_scene(gmdata.read_hdr(raw_path))[1]
    gmdata.write_hdr(tmp_path / "exports/b.jpg", HdrImage(np.rot90(export.pixels[12:, 4:-16]), export.primaries))
    gmdata.write_hdr(tmp_path / "exports/a.exr", render_scene(1, (192, 256)))
    build_dataset(tmp_path / "raw", tmp_path / "set", split="train")
    (failure,) = build_dataset(tmp_path / "exports", tmp_path / "set", split="test").failures
    assert failure.source == "exports/b.jpg"
    assert "raw/a.dng in train" in failure.reason


@pytest.mark.parametrize(
    ("source", "exposure", "is_match"),
    [
        ("raw/DSC_1.exr", {}, True),
        ("exports/dsc_1-Edit.exr", EXPOSURE | {"f_number": 5.02}, True),
        ("exports/DSC_1.exr", {}, False),
        ("exports/DSC_1.exr", EXPOSURE | {"iso": 400.0}, False),
        ("raw/DSC_10.exr", EXPOSURE, False),
    ],
)
def test_dissimilar_export_needs_two_agreements(create_row, source, exposure, is_match):
    raw_row = create_row("raw/DSC_1.NEF", render_scene(0, (64, 96)), **EXPOSURE)
    export_row = create_row(source, render_scene(1, (64, 96)), **exposure)
    assert bool(find_test_leaks([raw_row], [export_row])) == is_match
    assert bool(find_test_leaks([export_row], [raw_row])) == is_match


def test_real_raw_files_match_only_their_embedded_previews(shared, create_row):
    raw_rows, export_rows = [], []
    # The letterboxed 160 x 120 preview of the NEF needs the name as evidence.
    names = {"RAW_KODAK_DC50.KDC": "a", "canon_eos_6d.dng": "b", "RAW_NIKON_D1.NEF": "RAW_NIKON_D1_preview"}
    for raw_name, export_name in names.items():
        raw_rows.append(create_row(raw_name, gmdata.read_hdr(shared / "raw" / raw_name)))
        with rawpy.imread(str(shared / "raw" / raw_name)) as raw:
            data = raw.extract_thumb().data
        codes = np.asarray(Image.open(io.BytesIO(data))) if isinstance(data, bytes) else data
        export_rows.append(create_row(f"{export_name}.exr", SdrImage(codes).to_linear()))
    unrelated_rows = [create_row(path.name, gmdata.read_hdr(path)) for path in (shared / "scenes/views").iterdir()]
    assert find_test_leaks(raw_rows, export_rows + unrelated_rows) == list(zip(export_rows, raw_rows, strict=True))
