import copy
import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler

from gmdata import InputError
from gmlut import PairDataset
from gmlut.models.base import View


def read_epochs(loader, epoch_count=2):
    """Return the position tensors of each epoch, by id."""
    return [
        {
            pair_id: position
            for batch in loader
            for pair_id, position in zip(batch["id"], batch["position"], strict=True)
        }
        for _ in range(epoch_count)
    ]


def count_equal_crops(first, second):
    return sum(torch.equal(first[pair_id], second[pair_id]) for pair_id in first)


def test_whole_image_equals_the_stored_pair(dataset):
    stored = dataset.pairs("val")[-1]
    item, pair = PairDataset(dataset.root, "val")[-1], stored.pair()
    assert (item["id"], item["primaries"]) == (stored.entry.id, stored.entry.primaries)
    assert item["qmax"].item() == pytest.approx(stored.entry.qmax)
    for name, expected in {"sdr": pair.sdr.pixels / 255, "gain": pair.gain, "hdr": pair.hdr().pixels}.items():
        assert item[name].dtype == torch.float32
        assert item[name].is_contiguous()
        np.testing.assert_allclose(item[name].permute(1, 2, 0), expected, rtol=1e-6)
    view = View.from_image(item["sdr"][None])
    torch.testing.assert_close((item["thumbnail"], item["position"]), (view.thumbnail[0], view.position[0]))


@pytest.mark.parametrize(("augment", "crop", "count"), [(None, 16, 8), ("mirror", 80, 2), ("none", 1, 1)])
def test_crop_is_the_reoriented_whole_image_at_its_positions(dataset, augment, crop, count):
    def list_orientations(image):
        return [torch.rot90(flipped, k, (1, 2)) for flipped in (image, image.flip(2)) for k in range(4)]

    whole, crops = PairDataset(dataset)[0], PairDataset(dataset, crop=crop, augment=augment)
    thumbnails, orientations = list_orientations(whole["thumbnail"]), set()
    for _ in range(40):
        item = crops[0]
        orientation = [torch.equal(item["thumbnail"], thumbnail) for thumbnail in thumbnails].index(True)
        orientations.add(orientation)
        for name in ("sdr", "hdr", "gain"):
            image = list_orientations(whole[name])[orientation]
            x, y = (item["position"] * torch.tensor(image.shape[:0:-1]).sub(1)[:, None, None]).round().long()
            assert item[name].shape == (3, crop, crop)
            torch.testing.assert_close(item[name], image[:, y, x])
        assert crop != 16 or ((x.diff(dim=1) == 1).all() and (y.diff(dim=0) == 1).all())
    assert len(orientations) == count


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:This DataLoader will create")
@pytest.mark.parametrize(
    ("start_method", "worker_count", "persistent"), [("fork", 3, False), ("fork", 2, True), ("spawn", 1, True)]
)
def test_epochs_differ_and_do_not_depend_on_the_workers(dataset, start_method, worker_count, persistent):
    if start_method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"{start_method} is not available")
    serial = PairDataset(dataset, crop=8)
    parallel = copy.deepcopy(serial)
    expected = read_epochs(DataLoader(serial, batch_size=8))
    assert count_equal_crops(*expected) == 0
    options = {"num_workers": worker_count, "multiprocessing_context": start_method, "persistent_workers": persistent}
    loader = DataLoader(parallel, batch_size=3, shuffle=True, **options)
    torch.testing.assert_close(read_epochs(loader), expected)

    serial.set_epoch(7)
    parallel.set_epoch(7)
    torch.testing.assert_close(read_epochs(loader, 1), read_epochs(DataLoader(serial), 1))


def test_seed_and_epoch_select_the_crops(dataset):
    def read_crops(seed, epoch):
        pairs = PairDataset(dataset, crop=8, seed=seed)
        pairs.set_epoch(epoch)
        first, second = read_epochs(DataLoader(pairs))
        assert count_equal_crops(first, second) == len(pairs)
        return first

    assert count_equal_crops(read_crops(0, 1), read_crops(1, 1)) == 0
    assert count_equal_crops(read_crops(0, 1), read_crops(0, 2)) == 0


def test_epochs_differ_inside_another_dataset(dataset):
    assert count_equal_crops(*read_epochs(DataLoader(ConcatDataset([PairDataset(dataset, crop=8)])))) == 0


def test_ranks_do_not_repeat_crops_of_other_ranks(dataset, monkeypatch):
    crops = []
    for rank in range(2):
        with monkeypatch.context() as patch:  # a spawned worker receives a pickle, and is in no process group
            patch.setattr(torch.distributed, "is_initialized", lambda: True)
            patch.setattr(torch.distributed, "get_rank", lambda rank=rank: rank)
            pairs = pickle.loads(pickle.dumps(PairDataset(dataset, crop=8)))
        sampler = DistributedSampler(pairs, num_replicas=2, rank=rank)
        for epoch in range(3):
            sampler.set_epoch(epoch)
            crops += [
                (item["id"][0], item["position"].numpy().tobytes()) for item in DataLoader(pairs, sampler=sampler)
            ]
    assert len(set(crops)) == 3 * len(pairs)


def test_iteration_stops_after_the_last_pair(dataset):
    assert [item["id"] for item in PairDataset(dataset, None, 4)] == [entry.id for entry in dataset.entries]


@pytest.mark.parametrize(
    ("name", "value"), [("split", "validation"), ("crop", 0), ("crop", (8, 8)), ("seed", -1), ("augment", True)]
)
def test_invalid_argument_is_named(dataset, name, value):
    with pytest.raises(InputError, match=f"{name} must be .* got"):
        PairDataset(dataset, **{name: value})


def test_loader_of_a_gmdata_dataset_names_pair_dataset(dataset):
    with pytest.raises(TypeError, match=r"gmlut\.PairDataset"):
        next(iter(DataLoader(dataset)))
