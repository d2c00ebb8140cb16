import functools

import colour
import numpy as np
import pytest
import torch

import gmdata
import gmlut
from gmdata import InputError
from gmlut.checkpoints.importers import IMPORTERS
from gmlut.checkpoints.importers.spec import Release
from gmlut.checkpoints.safetensors_io import read_arrays, read_metadata, write_tensors
from tests.gmlut.checkpoints import official_weights
from tests.support import compute_psnr_pq, encode_jpeg, invoke_command, write_file

SAMPLES = np.s_[[0, 5, 9, 15, 15], [0, 7, 23, 4, 23], [0, 1, 2, 0, 1]]
# The model, its sizes, the arguments of the import, and the output at SAMPLES. The outputs are those of the authors'
# network classes and CPU operators, for the weights and the image of `official_weights`.
OFFICIAL_OUTPUTS = [
    ("hdrunet", (), {}, [0.413813, 0.543554, 0.691422, 0.473767, 0.497829]),
    ("fmnet", (), {}, [0.41573, 0.585308, 0.503786, 0.462633, 0.540116]),
    ("kunet", (), {}, [0.459801, 0.527774, 0.528505, 0.450706, 0.535003]),
    ("kunet", (True,), {"encoding": "hdrtv"}, [0.463373, 0.534976, 0.522404, 0.453192, 0.527235]),
    ("gmnet", (), {}, [0.423367, 0.409888, 0.433291, 0.423355, 0.441135]),
    ("gmnet", (), {"encoding": "gmnet-real"}, [0.426474, 0.439998, 0.447728, 0.427004, 0.442437]),
    ("lutwithgrid", (), {}, [0.51057, 0.458378, 0.484042, 0.446957, 0.539543]),
    ("lutwithgrid", (9, 24, 9), {}, [0.49463, 0.576731, 0.537115, 0.550323, 0.538991]),
    ("svdlut", (), {}, [0.407771, 0.40452, 0.517556, 0.41014, 0.403299]),
    ("svdlut", (17, 24), {"encoding": "zyx"}, [0.367895, 0.417366, 0.524325, 0.381553, 0.420594]),
    ("itmlut", (), {}, [0.533978, 0.547976, 0.504032, 0.537515, 0.545261]),
    ("bpam", (), {}, [0.754645, 0.677953, 0.967828, 0.574355, 0.799679]),
    ("bpam", ((3, 3, 3, 3),), {"encoding": "xyz"}, [0.406246, 0.574065, 0.605511, 0.299626, 0.66014]),
    ("bpam", (), {"setting": "lcdp"}, [0.780584, 0.743418, 0.95219, 0.53394, 0.800159]),
]
DEFAULT_ENCODINGS = {
    "hdrunet": "ntire",
    "kunet": "ntire",
    "fmnet": "hdrtv",
    "itmlut": "hdrtv",
    "gmnet": "gmnet-synthetic",
}


@functools.cache
def create_weights(model, *sizes):
    return official_weights.create_state_dict(getattr(official_weights, f"describe_{model}")(*sizes))


def import_content(content, directory, model="svdlut", **arguments):
    directory.mkdir(exist_ok=True)
    torch.save(content, directory / "checkpoint.pth")
    return gmlut.import_checkpoint(directory / "checkpoint.pth", directory / "run", model=model, **arguments)


def encode_prediction(hdr, codes, encoding):
    """Convert a prediction back to the network's output, independently of the package."""
    pixels = hdr.pixels.astype(float)
    if encoding == "hdrtv":
        return colour.models.eotf_inverse_ST2084(203 * hdr.to("bt2020").pixels.astype(float))
    if encoding == "ntire":
        return pixels ** (1 / 2.24)
    if encoding.startswith("gmnet"):
        ratio = pixels.sum(axis=2, keepdims=True) / ((codes / 255) ** 2.2).sum(axis=2, keepdims=True)
        return np.broadcast_to(np.log(ratio) / np.log(5 if encoding == "gmnet-real" else 8), pixels.shape)
    return colour.models.eotf_inverse_sRGB(pixels)


@pytest.mark.parametrize(("model", "sizes", "arguments", "expected"), OFFICIAL_OUTPUTS)
def test_prediction_matches_official_network(model, sizes, arguments, expected, tmp_path):
    run = import_content(create_weights(model, *sizes), tmp_path, model, **arguments)
    encoding = arguments.get("encoding", DEFAULT_ENCODINGS.get(model, "srgb"))
    codes = official_weights.create_codes()
    hdr = gmlut.load(run.directory, "cpu").predict(codes)
    assert encode_prediction(hdr, codes, encoding)[SAMPLES] == pytest.approx(expected, abs=1e-5)


def add_prefix(weights, prefix):
    return {prefix + name: tensor for name, tensor in weights.items()}


WRAPPERS = {
    "data parallel": lambda weights: add_prefix(weights, "module."),
    "compiled": lambda weights: {"model": add_prefix(weights, "_orig_mod.module."), "epoch": 3},
    "two networks": lambda weights: {"state_dict": add_prefix(weights, "generator.") | {"critic.bias": torch.ones(1)}},
    "average": lambda weights: {"params_ema": {name: 2 * value for name, value in weights.items()}, "params": weights},
    "optimiser": lambda weights: {"net": weights, "optimizer": {"state": {0: {"step": torch.ones(())}}}},
    "float64": lambda weights: {name: tensor.double() for name, tensor in weights.items()},
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_wrapped_state_dict_gives_the_same_run(wrap, tmp_path):
    plain = import_content(create_weights("svdlut"), tmp_path / "plain").directory / "weights.safetensors"
    wrapped = import_content(wrap(create_weights("svdlut")), tmp_path / "wrapped").directory / "weights.safetensors"
    assert wrapped.read_bytes() == plain.read_bytes()


def test_release_is_recognised_by_its_values(tmp_path, monkeypatch, caplog):
    unknown = import_content(create_weights("svdlut"), tmp_path)
    assert (unknown.release, unknown.options["encoding"]) == (None, "srgb")
    assert "encoding=srgb is assumed" in caplog.text
    caplog.clear()
    digest = read_metadata(unknown.directory / "weights.safetensors")["imported_from"]
    monkeypatch.setitem(IMPORTERS["svdlut"].releases, digest, Release("a.pth", {"encoding": "zyx"}))
    known = import_content(create_weights("svdlut"), tmp_path)
    assert (known.release, known.options["encoding"], caplog.text) == ("a.pth", "zyx", "")
    assert import_content(create_weights("svdlut"), tmp_path, encoding="xyz").options["encoding"] == "xyz"


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({}, {"model": "lutwithgrid"}, "use --model svdlut"),
        ({}, {"model": "gmlut"}, "model must be one of hdrunet"),
        ({}, {"encoding": "pq"}, "encoding must be one of .* got 'pq'"),
        ({}, {"setting": "4k"}, "no option 'setting'"),
        ({"gen_2d_lut.basis_luts_bank.weight": None}, {}, "not an official checkpoint"),
        ({"gen_2d_lut.basis_luts_bank.weight": torch.ones(3)}, {}, r"cannot have shape \(3,\)"),
        ({"gen_2d_lut.basis_luts_bank.weight": torch.ones(500_000, 1)}, {}, "nodes must be from 8 to"),
        ({"backbone.model.1.bias": None}, {}, "'backbone.model.1.bias' is missing"),
        ({"backbone.model.1.bias": torch.ones(9)}, {}, r"'backbone.model.1.bias' must have shape \(8,\)"),
        ({"backbone.model.1.bias": torch.full((8,), torch.nan)}, {}, "not finite"),
        ({"backbone.model.1.bias": torch.ones(8, dtype=torch.int8)}, {}, "floating-point"),
        ({"backbone.model.1.bias": torch.ones(1).expand(10**10)}, {}, "at most"),
        ({"extra.weight": torch.ones(1)}, {}, "unexpected tensor 'extra.weight'"),
        ({"backbone.model.conv1.weight": torch.ones(1), "bn.num_batches_tracked": torch.tensor(1)}, {}, "ResNet-18"),
    ],
)
def test_invalid_checkpoint_is_rejected_and_nothing_is_written(changes, arguments, message, tmp_path):
    weights = {name: tensor for name, tensor in (create_weights("svdlut") | changes).items() if tensor is not None}
    with pytest.raises(InputError, match=message):
        import_content(weights, tmp_path, **arguments)
    assert not (tmp_path / "run").exists()


def test_ambiguous_checkpoint_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"several networks \(teacher, student\)"):
        import_content(dict.fromkeys(("teacher", "student"), create_weights("svdlut")), tmp_path)


def test_other_weights_are_protected(tmp_path):
    import_content(create_weights("svdlut"), tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        import_content(create_weights("svdlut", 17), tmp_path)
    assert import_content(create_weights("svdlut", 17), tmp_path, overwrite=True).options["nodes"] == 17
    write_tensors(tmp_path / "run/weights.safetensors", {"stops": torch.ones(256)}, {"model": "curve", "options": {}})
    with pytest.raises(InputError, match="contains trained weights"):
        import_content(create_weights("svdlut"), tmp_path, overwrite=True)
    assert read_arrays(tmp_path / "run/weights.safetensors").keys() == {"stops"}


def test_commands_import_and_predict_colours_outside_bt709(tmp_path):
    weights = create_weights("fmnet") | {
        "conv_last.weight": torch.zeros(3, 64, 3, 3),
        "conv_last.bias": torch.tensor([0.3, 0.7, 0.2]),
    }
    torch.save(weights, tmp_path / "a.pth")
    result = invoke_command("gmlut", "import", tmp_path / "a.pth", "--model", "fmnet", "--out", tmp_path / "run")
    assert result.stdout == f"{tmp_path / 'run'}: fmnet, encoding=hdrtv\n"
    image = write_file(tmp_path / "a.jpg", encode_jpeg(official_weights.create_codes()))
    result = invoke_command("gmlut", "predict", image, "--weights", tmp_path / "run", "--format", "png")
    nits = 203 * gmdata.read_hdr(result.stdout.strip()).to("bt2020").pixels
    assert nits[5, 5] == pytest.approx(colour.models.eotf_ST2084([0.3, 0.7, 0.2]), rel=1e-3)


@pytest.mark.parametrize("model", ["svdlut", "itmlut"])
def test_fine_tuning_starts_from_the_imported_run_and_improves_it(model, dataset, tmp_path):
    imported = import_content(create_weights(model), tmp_path, model)
    settings = {"steps": 6, "batch": 2, "crop": 32, "validations": 1, "averaging": 0.0, "learning_rate": 3e-3}
    tuned = gmlut.train(dataset.root, tmp_path / "tuned", weights=imported.directory, device="cpu", **settings)
    assert tuned.config.options == imported.options
    pair = dataset.pairs("train")[0].pair()
    before, after = (gmlut.load(run.directory, "cpu").predict(pair.sdr) for run in (imported, tuned))
    assert compute_psnr_pq(after, pair.hdr()) > compute_psnr_pq(before, pair.hdr())
