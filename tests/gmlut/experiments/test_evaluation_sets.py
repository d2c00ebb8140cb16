import numpy as np
import pytest

import gmdata
import gmlut
from gmdata import InputError
from gmlut.experiments.evaluation_sets import select_test_sets
from tests.support import IN_PROCESS, write_scenes

TRANSFORMS = {
    "resaved": lambda pixels: pixels,
    "resized": lambda pixels: pixels.repeat(2, 0).repeat(2, 1),
    "rotated": np.rot90,
    "mirrored": np.fliplr,
}


def build_test_set(sources, out):
    return gmdata.build(sources, out, split="test", workers=IN_PROCESS).dataset.root


def test_identical_training_file_stops_the_comparison(dataset, tmp_path):
    test_set = build_test_set(dataset.root.parent / "scenes", tmp_path / "extra")
    with pytest.raises(InputError, match="split of"):
        gmlut.compare_models(dataset.root, tmp_path / "out", models=["sdr"], tests=test_set)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("split", ["train", "val"])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_modified_copy_of_a_training_image_is_named(dataset, tmp_path, split, transform):
    row = dataset.pairs(split)[0].entry
    scene = gmdata.read_hdr(dataset.root.parent / "scenes" / f"{row.id}.exr")
    pixels = np.ascontiguousarray(TRANSFORMS[transform](scene.pixels))
    gmdata.write_hdr(tmp_path / "copy.tif", gmdata.HdrImage(pixels, scene.primaries))
    test_set = build_test_set(tmp_path / "copy.tif", tmp_path / "extra")
    with pytest.raises(InputError, match=rf"copy\.tif is the same image as .*{row.id}\.exr in the {split} split"):
        select_test_sets(dataset, [test_set])


def test_unrelated_test_set_is_accepted(dataset, tmp_path):
    test_set = build_test_set(write_scenes(tmp_path, [40, 41]), tmp_path / "extra")
    assert select_test_sets(dataset, [test_set]) == {"set": dataset.root, "extra": test_set}
