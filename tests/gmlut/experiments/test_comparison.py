import pandas
import pytest

import gmdata
import gmlut
from gmdata import InputError
from gmdata.gain import compute_max_gain
from gmlut.experiments import comparison
from tests.gmlut.training.support import read_files
from tests.support import IN_PROCESS, invoke_command, write_file

CUSTOM_MODEL = b"""
import torch
from gmlut.models.base import Model, Output

class Tiny(Model):
    def __init__(self, domain="gain"):
        super().__init__(domain)
        self.layer = torch.nn.Conv2d(3, 3, 3, padding=1)

    def forward(self, view):
        return Output(self.layer(view.sdr))
"""
FAST_OPTIONS = {"speed": False, "workers": IN_PROCESS, "metrics": "psnr_pq"}


def test_comparison_includes_custom_model_and_predictions_and_skips_finished_work(dataset, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_file(tmp_path / "custom_model.py", CUSTOM_MODEL).parent)
    for stored in dataset.pairs("test"):
        gmdata.write_hdr(tmp_path / "oracle" / f"{stored.entry.id}_pred.png", stored.pair().hdr())
    out = tmp_path / "out"

    def run_comparison():
        methods = {"models": ["custom_model:Tiny", "sdr"], "predictions": tmp_path / "oracle"}
        return gmlut.compare_models(dataset.root, out, domain="pq", steps=3, validations=1, **methods, **FAST_OPTIONS)

    def get_modification_times():
        directories = (out / "runs", out / "predictions", out / "scores")
        return {path: path.stat().st_mtime_ns for root in directories for path in root.rglob("[!.]*.*")}

    board = run_comparison()
    modification_times = get_modification_times()
    run_comparison()
    assert get_modification_times() == modification_times
    assert [(row["method"], row.get("parameters"), row.get("budget")) for row in board.rows] == [
        ("oracle", None, None),
        ("sdr", 0, None),
        ("custom_model:Tiny", 84, "3 steps"),
    ]
    assert gmlut.load(out / "runs/custom_model_Tiny", model="custom_model:Tiny").model.domain == "pq"


def list_output_names(dataset):
    """Return the summary files, and files of the second model of the comparison."""
    return [
        "costs.csv",
        "leaderboard.csv",
        "leaderboard.md",
        "leaderboard.tex",
        "report.html",
        "runs/sdr/log.csv",
        f"predictions/sdr/set/{dataset.pairs('test')[-1].entry.id}.exr",
        "scores/set/sdr.csv",
    ]


def test_each_foreign_file_stops_the_comparison_before_training(dataset, tmp_path):
    for index, name in enumerate([*list_output_names(dataset), "cache"]):
        out = tmp_path / str(index)
        write_file(out / name, b"user data")
        result = invoke_command("gmlut", "compare", dataset.root, "--out", out, "--models", "curve,sdr", "--no-speed")
        assert result.exit_code == 1
        assert name in result.stderr
        assert read_files(out) == {name: b"user data"}


def test_overwrite_replaces_foreign_outputs_and_keeps_other_files(dataset, tmp_path):
    other_names = [".journal", "cache/notes.txt"]
    for name in list_output_names(dataset) + other_names:
        write_file(tmp_path / name, b"user data")
    gmlut.compare_models(dataset.root, tmp_path, models=["sdr"], overwrite=True, **FAST_OPTIONS)
    assert sorted(name for name, data in read_files(tmp_path).items() if data == b"user data") == other_names


def test_config_selects_the_model_and_its_options_are_profiled(dataset, tmp_path, monkeypatch):
    config = write_file(tmp_path / "c.toml", b'model = "svdlut"\nsteps = 1\nbatch = 1\n[options]\nnodes = 9')
    monkeypatch.setattr(comparison, "profile_model", lambda name, options, device: {"ms_4k": options["nodes"]})
    gmlut.compare_models(dataset.root, tmp_path / "out", config=config, **FAST_OPTIONS | {"speed": True})
    costs = pandas.read_csv(tmp_path / "out/costs.csv")
    assert list(costs.method) == ["svdlut"]
    assert list(costs.ms_4k) == [9]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"model": "gmnet"}, "model='gmnet', but --models is gmlut,sdr"),
        ({"options": {"grids": 1}}, "sdr has no option 'grids'"),
        ({"predictions": "missing"}, "not a directory of predictions"),
        ({"predictions": "SDR"}, "'sdr' and 'SDR' would write the same files"),
    ],
)
def test_invalid_argument_is_rejected_before_any_write(dataset, tmp_path, arguments, reason):
    with pytest.raises(InputError, match=reason):
        gmlut.compare_models(dataset.root, tmp_path / "out", models=["gmlut", "sdr"], steps=1, **arguments)
    assert not (tmp_path / "out").exists()


def test_further_seeds_reuse_the_first_run_and_give_a_standard_deviation(dataset, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_file(tmp_path / "custom_model.py", CUSTOM_MODEL).parent)
    monkeypatch.setattr("gmeval.write_report", lambda *arguments, **options: None)
    out = tmp_path / "out"
    options = {"models": ["custom_model:Tiny", "sdr"], "steps": 1, "batch": 1, "seed": 4, **FAST_OPTIONS}
    gmlut.compare_models(dataset.root, out, **options)
    weights = out / "runs/custom_model_Tiny/weights.safetensors"
    modification_time = weights.stat().st_mtime_ns
    table = gmlut.compare_models(dataset.root, out, seeds=2, **options).to_frame().set_index("method")
    assert weights.stat().st_mtime_ns == modification_time
    assert {path.name for path in (out / "runs").iterdir()} == {"custom_model_Tiny", "custom_model_Tiny-seed5", "sdr"}
    means = pandas.Series([pandas.read_csv(path).psnr_pq.mean() for path in out.glob("scores/set/custom*.csv")])
    assert means.std() > 0
    row = table.loc["custom_model:Tiny"]
    assert (row.seeds, row.psnr_pq, row.psnr_pq_std) == pytest.approx((2, means.mean(), means.std()))


def test_max_gain_track_scales_models_and_predictions_to_their_references(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("gmeval.write_report", lambda *arguments, **options: None)
    for stored in dataset.pairs("test"):  # the reference, with half of its gain in stops
        base, hdr = stored.sdr().to_linear().pixels + 1 / 64, stored.pair().hdr()
        pixels = base * ((hdr.pixels + 1 / 64) / base) ** 0.5 - 1 / 64
        gmdata.write_hdr(tmp_path / "weak" / f"{stored.entry.id}.exr", gmdata.HdrImage(pixels, hdr.primaries))
    out = tmp_path / "out"
    options = {"models": ["curve"], "predictions": tmp_path / "weak", "tracks": ["blind", "max-gain"], **FAST_OPTIONS}
    rows = gmlut.compare_models(dataset.root, out, **options).rows
    scores = {(row["method"], row.get("track", "blind")): row["psnr_pq"] for row in rows}
    assert scores["weak", "blind"] < 45 < 60 < scores["weak", "max-gain"]
    assert [row["rank"] for row in rows] == [1, 2, 1, 2]
    for stored in dataset.pairs("test"):
        sdr, prediction = stored.sdr(), gmdata.read_hdr(out / f"max-gain/predictions/curve/set/{stored.entry.id}.exr")
        actual, expected = (
            compute_max_gain(sdr.to_linear().pixels, image.pixels, sdr.primaries)
            for image in (prediction, stored.pair().hdr())
        )
        assert actual == pytest.approx(expected, abs=0.02)

    modification_times = {path: path.stat().st_mtime_ns for path in (out / "max-gain").rglob("[!.]*.*")}
    gmlut.compare_models(dataset.root, out, **options)
    assert {path: path.stat().st_mtime_ns for path in modification_times} == modification_times
    next((out / "max-gain/predictions/weak/set").iterdir()).write_bytes(b"user data")
    with pytest.raises(InputError, match="--overwrite"):
        gmlut.compare_models(dataset.root, out, **options)
