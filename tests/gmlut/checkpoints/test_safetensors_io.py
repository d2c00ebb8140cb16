import json
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch

import gmlut
from gmdata import InputError
from gmlut.checkpoints.safetensors_io import SHIPPED_WEIGHTS, read_arrays, read_model, write_tensors
from tests.support import write_file

CURVE_METADATA = {"format_version": 1, "model": "curve", "options": {}}


def encode_weights(tensors=None, header=None, **metadata):
    tensors = {"stops": torch.zeros(256)} if tensors is None else tensors
    header = {"gmlut": json.dumps(CURVE_METADATA | metadata)} if header is None else header
    return safetensors.torch.save(tensors, header)


INVALID_FILES = {
    "empty": (b"", "corrupt or unsupported safetensors"),
    "truncated": (encode_weights()[:-8], "corrupt or unsupported safetensors"),
    "foreign": (encode_weights(header={"format": "pt"}), "not written by gmlut"),
    "not-json": (encode_weights(header={"gmlut": "{"}), "JSON"),
    "not-object": (encode_weights(header={"gmlut": "[]"}), "must be a JSON object"),
    "no-version": (encode_weights(header={"gmlut": "{}"}), "format_version must be an integer"),
    "newer": (encode_weights(format_version=2), "upgrade gmlut"),
    "checkpoint": (encode_weights(progress={}), "is a training checkpoint"),
    "model-type": (encode_weights(model=[]), "model must be a string"),
    "options-type": (encode_weights(options=3), "options must be a JSON object"),
    "option-value": (encode_weights(model="svdlut", options={"rank": -1}), ""),
    "missing-tensor": (encode_weights({}), "'stops' is missing"),
    "extra-tensor": (
        encode_weights({"stops": torch.zeros(256), "x": torch.zeros(1)}),
        "unexpected tensor 'x'",
    ),
    "shape": (encode_weights({"stops": torch.zeros(2)}), "must have shape"),
    "nan": (encode_weights({"stops": torch.full((256,), torch.nan)}), "not finite"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_invalid_weight_file_is_rejected(tmp_path, case):
    data, reason = INVALID_FILES[case]
    with pytest.raises(InputError, match=rf"a\.safetensors: .*{reason}"):
        read_model(write_file(tmp_path / "a.safetensors", data))


def test_loading_does_not_import_the_class_that_a_file_names(tmp_path, monkeypatch):
    write_file(tmp_path / "untrusted.py", b"raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="if you trust"):
        gmlut.load(write_file(tmp_path / "a.safetensors", encode_weights(model="untrusted:Model")))


def test_pickle_file_is_rejected(tmp_path):
    torch.save({"x": torch.zeros(1)}, tmp_path / "b.pt")
    with pytest.raises(InputError, match=r"b\.pt"):
        gmlut.load(tmp_path / "b.pt")


def test_bfloat16_tensors_are_stored_exactly(tmp_path):
    tensor = torch.tensor([0.1, -3e30], dtype=torch.bfloat16)
    write_tensors(tmp_path / "a.safetensors", {"x": tensor}, {})
    assert read_arrays(tmp_path / "a.safetensors")["x"].tolist() == tensor.tolist()


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_loaded_weights_are_not_memory_mapped(tmp_path):
    path = write_file(tmp_path / "a.safetensors", encode_weights())
    arrays = read_arrays(path)
    assert str(path) not in Path("/proc/self/maps").read_text()
    assert arrays["stops"].shape == (256,)


def test_reading_arrays_imports_neither_torch_nor_pydantic():
    code = (
        "import sys, pathlib; from gmlut.checkpoints import safetensors_io as io; path = pathlib.Path(sys.argv[1]);"
        "io.read_arrays(path); io.read_model_metadata(path); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, SHIPPED_WEIGHTS], text=True).split()
    assert "safetensors" in modules
    assert not {"torch", "pydantic", "gmlut.models"} & set(modules)
