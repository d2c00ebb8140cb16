import io

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from gmdata import SdrImage, read_sdr
from gmdata.dataset import perceptual_hash
from tests.support import encode_jpeg


def label_components(images, first_new=0):
    """Return, for each image, the index of the first image of its component."""
    blocks = perceptual_hash.decode_hashes([perceptual_hash.compute_perceptual_hash(image) for image in images])
    components = DisjointSet(range(len(images)))
    for first, second in perceptual_hash.find_near_duplicates(blocks, first_new):
        components.merge(first, second)
    return [min(components.subset(index)) for index in range(len(images))]


def create_noise(seed):
    return np.random.default_rng(seed).random((40, 40, 3))


def test_links_cross_batches_and_do_not_connect_old_images(monkeypatch):
    monkeypatch.setattr(perceptual_hash, "_BATCH_SIZE", 3)
    images = [create_noise(seed) for seed in [0, 1, 1, 2, 3, 0, 4, 4, 5, 3, 4]]
    assert label_components(images) == [0, 1, 1, 3, 4, 0, 6, 6, 8, 4, 6]
    assert label_components(images, first_new=4) == [0, 1, 2, 3, 4, 0, 6, 6, 8, 4, 6]


def test_each_orientation_matches_the_original():
    original = create_noise(0)
    for image in (original, original[::-1]):
        for rotation in range(4):
            copy = np.ascontiguousarray(np.rot90(image, rotation))
            assert label_components([original, create_noise(1), copy]) == [0, 1, 0]


def test_real_images_match_only_their_resaved_copies(shared):
    images = []
    for path in sorted((shared / "gain-maps/validation").iterdir()):
        sdr = read_sdr(path).limit_size(1024)
        brighter = ((sdr.limit_size(300).pixels / 255) ** 0.7 * 255).astype(np.uint8)
        copy = SdrImage(np.asarray(Image.open(io.BytesIO(encode_jpeg(brighter, quality=40)))))
        images += [sdr.to_linear().pixels, copy.to_linear().pixels]
    assert label_components(images) == [index - index % 2 for index in range(20)]
