import subprocess
import sys

import numpy as np
import pytest
import torch

import gmeval
from gmdata import HdrImage, InputError
from gmlut.metrics import compute_scores, scores
from tests.gmeval.metrics.helpers import (
    GOLDEN_CASES,
    create_distorted_pair,
    create_out_of_range_pair,
    read_golden_pair,
)

METRICS = [*gmeval.metrics.DEFAULT_METRICS[:7], "pu21_psnr", "pu21_ssim"]


def to_batch(*images):
    return torch.from_numpy(np.stack([image.pixels for image in images])).permute(0, 3, 1, 2)


def assert_matches_gmeval(predictions, references, protocol=None, metrics=METRICS):
    primaries = [image.primaries for image in references]
    actual = compute_scores(to_batch(*predictions), to_batch(*references), "all", primaries, protocol)
    assert list(actual) == METRICS
    for index, pair in enumerate(zip(predictions, references, strict=True)):
        for name, expected in gmeval.score(*pair, metrics, protocol).items():
            tolerance = 1e-5 if "sim" in name else 1e-3
            assert actual[name][index].item() == pytest.approx(expected, abs=tolerance), (name, index)


def create_special_pairs():
    """Return predictions and references: identical, black, one black, flat, and negative."""
    _, image = create_distorted_pair((24, 32))
    black, grey = (HdrImage(np.full((24, 32, 3), value), image.primaries) for value in (0.0, 0.5))
    negative = HdrImage(image.pixels - 0.2, image.primaries)
    return [image, black, black, image, grey, negative], [image, black, image, black, grey, image]


@pytest.mark.parametrize("size", [(2, 9), (7, 5), (11, 11), (37, 131), (385, 391), (641, 650)])
def test_scores_match_gmeval(size):
    prediction, reference = (HdrImage(image.pixels[: size[0], : size[1]]) for image in create_pair_of_at_least(size))
    assert_matches_gmeval([prediction], [reference])


def create_pair_of_at_least(size):
    return create_out_of_range_pair((max(size[0], 16), max(size[1], 16)))


@pytest.mark.parametrize(
    "protocol", [None, gmeval.Protocol(primaries="bt709"), gmeval.Protocol(white_nits=100, peak_nits=1000)]
)
def test_each_image_has_its_own_primaries_and_peak(protocol, monkeypatch):
    monkeypatch.setattr(scores, "_CPU_CHUNK_PIXELS", 2 * 30 * 40 // torch.get_num_threads() + 1)  # two images
    pairs = [
        [HdrImage(image.pixels * scale, primaries) for image in create_distorted_pair((30, 40))]
        for scale, primaries in [(1, "bt709"), (0.01, "display-p3"), (5, "bt2020")]
    ]
    assert_matches_gmeval(*zip(*pairs, strict=True), protocol)


def test_black_identical_and_negative_images_match_gmeval():
    assert_matches_gmeval(*create_special_pairs())


def test_high_psnr_matches_gmeval():
    _, reference = create_distorted_pair()
    assert_matches_gmeval([HdrImage(reference.pixels * 1.001, reference.primaries)], [reference])


@pytest.mark.parametrize("name", GOLDEN_CASES)
def test_real_pairs_match_gmeval(name):
    prediction, reference = read_golden_pair(name)
    assert_matches_gmeval([prediction], [reference])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_gradients_are_finite(dtype):
    inputs = [to_batch(*images).to(dtype).requires_grad_() for images in create_special_pairs()]
    for name, score in compute_scores(*inputs, "all").items():
        for gradient in torch.autograd.grad(score.sum(), inputs, retain_graph=True):
            assert gradient.isfinite().all(), name


@pytest.mark.parametrize("name", ["psnr_pq", "delta_e_itp"])
def test_gradient_brightens_a_black_prediction(name):
    prediction = torch.zeros(1, 3, 4, 4, requires_grad=True)
    compute_scores(prediction, torch.ones(1, 3, 4, 4), name)[name].backward()
    assert (prediction.grad.sum() > 0) == gmeval.METRICS[name].higher_is_better
    assert prediction.grad.abs().min() > 0


def test_gradients_match_finite_differences():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.rand(2, 2, 3, 13, 18, generator=generator, dtype=torch.float64) * 4 + 0.01
    inputs[0, 0, :, 0, 0] = 80  # above the range of PQ
    direction = torch.randn(inputs.shape, generator=generator, dtype=torch.float64)
    after, before = (compute_scores(*(inputs + step * direction), "all") for step in (1e-7, -1e-7))
    for name, score in compute_scores(*inputs.requires_grad_(), "all").items():
        (gradient,) = torch.autograd.grad(score.sum(), inputs, retain_graph=True)
        expected = (after[name] - before[name]).sum().item() / 2e-7
        assert (gradient * direction).sum().item() == pytest.approx(expected, rel=1e-4), name


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_and_autocast_compute_in_float32(dtype):
    prediction, reference = (to_batch(image).to(dtype) for image in create_distorted_pair())
    expected = compute_scores(prediction.float(), reference.float(), "all")
    with torch.autocast("cpu", dtype):
        torch.testing.assert_close(compute_scores(prediction, reference, "all"), expected, rtol=0, atol=0)


def test_no_operation_reads_values_or_uses_float64():
    """Meta tensors have no values, so any synchronisation with the host raises an error."""
    dtypes = set()

    class DtypeRecorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            dtypes.add(getattr(result, "dtype", None))
            return result

    images = torch.empty(2, 3, 400, 400, device="meta")
    with DtypeRecorder():
        actual = compute_scores(images, images, "all", ["bt709", "bt2020"])
    assert {(score.device.type, score.shape) for score in actual.values()} == {("meta", (2,))}
    assert torch.complex64 in dtypes
    assert not dtypes & {torch.float64, torch.complex128}


def test_nan_affects_only_its_image():
    prediction, reference = (to_batch(image, image) for image in create_distorted_pair((24, 32)))
    prediction[0, 0, 5, 5] = torch.nan
    for name, score in compute_scores(prediction, reference, "all").items():
        assert score.isnan().tolist() == [True, False], name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prediction": np.ones((2, 3, 4, 4))}, "prediction must be a torch.Tensor, got ndarray"),
        ({"prediction": torch.ones(3, 4, 4)}, r"shape \(B, 3, H, W\), got \(3, 4, 4\)"),
        ({"prediction": torch.ones(1, 3, 4, 4)}, "shapes differ"),
        ({"reference": torch.ones(2, 3, 4, 4, dtype=torch.uint8)}, "reference .* got torch.uint8"),
        ({"reference": torch.ones(2, 3, 4, 4, device="meta")}, "devices differ"),
        ({"metrics": ["psnr_pq", "hdrvdp3"]}, "'hdrvdp3' is available only in gmeval.score"),
        ({"metrics": "psnr_qp"}, "unknown metric"),
        ({"metrics": []}, "at least one metric"),
        ({"primaries": "srgb"}, "primaries must be one of"),
        ({"primaries": ["bt709"]}, "each of the 2 images, got 1"),
    ],
)
def test_invalid_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        compute_scores(**{"prediction": torch.ones(2, 3, 4, 4), "reference": torch.ones(2, 3, 4, 4)} | arguments)


def test_package_is_reachable_without_importing_torch():
    code = "import sys, gmlut; print(gmlut.metrics.__all__, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['compute_scores'] False\n"
