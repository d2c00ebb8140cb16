"""Time each CPU job against its peer in the same run, and print the table of docs/speed.md."""

import argparse
import io
import itertools
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import colour
import imagecodecs
import numpy as np
import rawpy
import torch
from measure import UHD, measure_peak_gigabytes, measure_seconds, print_row, render_noisy_scene, run_command
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import gmdata
import gmeval
import gmlut
from gmdata.develop.tone_mapping import develop_scene
from gmdata.synthetic import encode_dng
from gmeval.metrics import DEFAULT_METRICS
from gmeval.protocol import HdrVdpInstallation
from gmlut.models import create_model

ImagePair = tuple[gmdata.HdrImage, gmdata.HdrImage]  # prediction and reference
SEVEN_METRICS = DEFAULT_METRICS[:7]
SIZES = {"4K": UHD, "512 x 384": (384, 512)}


def time_prediction(directory: Path, options: argparse.Namespace) -> None:
    """Time `Predictor.predict` against eager PyTorch."""
    torch.manual_seed(0)
    model = create_model("gmlut")
    for parameter in model.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)  # so that no table is zero
    predictors = {"`gmlut`": gmlut.Predictor(model, "cpu"), "`gmlut-plus`": gmlut.load(device="cpu")}
    for (label, size), (name, predictor) in itertools.product(SIZES.items(), predictors.items()):
        job, codes = f"{name} at {label}", develop_scene(render_noisy_scene(1, size))[0].pixels
        tensor = torch.from_numpy(codes).permute(2, 0, 1)[None]
        expected = predictor.eager(tensor)[0].permute(1, 2, 0).numpy()
        error = np.abs(np.log2((predictor.predict(codes).pixels + 1 / 64) / (expected + 1 / 64))).max()
        peer_seconds = measure_seconds(partial(predictor.eager, tensor), 3, warm_up=False)
        seconds = measure_seconds(partial(predictor.predict, codes), 21)
        target = "40x" if size == UHD else "20x"
        print_row(f"{job}; eager PyTorch", seconds, peer_seconds, target, f"within {error:.0e} stop")
        for option in ("max_gain", "headroom") if size == UHD and name == "`gmlut-plus`" else ():
            adjusted_seconds = measure_seconds(partial(predictor.predict, codes, **{option: 0.5}), 21)
            print_row(f"{job} with `{option}`; without", adjusted_seconds, seconds, "1.5x its time")
        for side in (2048, 1024) if size == UHD else ():
            reduced_seconds = measure_seconds(partial(predictor.predict, codes, gain_side=side), 21)
            print_row(f"{job}, gain at {side}; full size", reduced_seconds, seconds, "2x" if side == 1024 else "")
    codes = develop_scene(render_noisy_scene(1, UHD))[0].pixels
    gmlut_seconds = measure_seconds(partial(predictors["`gmlut`"].predict, codes))
    for name in ("sdr", "curve", "bt2446a"):
        seconds = measure_seconds(partial(gmlut.Predictor(create_model(name), "cpu").predict, codes), 3)
        print_row(f"`{name}` at 4K; `gmlut`", seconds, gmlut_seconds, "2x its time")


def _create_pair(size: tuple[int, int]) -> ImagePair:
    reference = develop_scene(render_noisy_scene(2, size))[1]
    return gmdata.HdrImage(reference.pixels**0.9, reference.primaries), reference


def _measure_scoring_memory(directory: Path, pair: ImagePair, metrics: tuple[str, ...]) -> str:
    files = [str(directory / f"{index}.npy") for index in range(2)]
    for file, image in zip(files, pair, strict=True):
        np.save(file, image.pixels)
    images = f"(gmdata.HdrImage(numpy.load(file), 'display-p3') for file in {files})"
    return f"{measure_peak_gigabytes(f'import gmdata, gmeval, numpy; gmeval.score(*{images}, {metrics})'):.2f} GB"


def _compute_peer_metrics(pair: ImagePair) -> None:
    """Compute five of the seven metrics, because neither library has SR-SIM."""
    nits = [colour.RGB_to_RGB(image.pixels, "Display P3", "ITU-R BT.2020").clip(0) * 203 for image in pair]
    linear = [image / nits[1].max() for image in nits]
    pq = [colour.models.eotf_inverse_ST2084(image) for image in nits]
    for prediction, reference in (linear, pq):
        peak_signal_noise_ratio(reference, prediction, data_range=1)
        settings = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
        structural_similarity(prediction, reference, data_range=1, **settings)
    colour.difference.delta_E_ITP(*(colour.RGB_to_ICtCp(image, "ITU-R BT.2100-2 PQ") for image in nits)).mean()


def time_metrics(directory: Path, options: argparse.Namespace) -> None:
    """Time PSNR, SSIM, SR-SIM and Delta E ITP against scikit-image and colour-science."""
    for label, size in SIZES.items():
        pair = _create_pair(size)
        print_row(
            f"Seven metrics at {label}; scikit-image and colour-science",
            measure_seconds(partial(gmeval.score, *pair, SEVEN_METRICS)),
            measure_seconds(partial(_compute_peer_metrics, pair), 1, warm_up=False),
            "40x, 0.5 GB" if size == UHD else "",
            _measure_scoring_memory(directory, pair, SEVEN_METRICS),
        )


def _time_hdrvdp3(pair: ImagePair, protocol: gmeval.Protocol, repeat_count: int, warm_up: bool) -> tuple[float, float]:
    """Return the duration in seconds, and the score in JOD."""
    scores = []
    seconds = measure_seconds(
        lambda: scores.append(gmeval.score(*pair, "hdrvdp3", protocol)["hdrvdp3"]),
        repeat_count,
        warm_up=warm_up,
    )
    return seconds, scores[-1]


def time_hdrvdp3(directory: Path, options: argparse.Namespace) -> None:
    """Time HDR-VDP-3, against the official code if `--official` is given."""
    for label, size in reversed(SIZES.items()):
        pair, peer_seconds = _create_pair(size), None
        seconds, score = _time_hdrvdp3(pair, gmeval.Protocol(), 3, warm_up=True)
        note = _measure_scoring_memory(directory, pair, ("hdrvdp3",))
        if options.official:
            protocol = gmeval.Protocol(official=HdrVdpInstallation(options.official))
            peer_seconds, peer_score = _time_hdrvdp3(pair, protocol, 1, warm_up=size != UHD)
            note += f", within {abs(score - peer_score):.0e} JOD"
        target = "30x, 1.5 GB" if size == UHD else ""
        print_row(f"HDR-VDP-3 at {label}; the official code in Octave", seconds, peer_seconds, target, note)


def time_decoding(directory: Path, options: argparse.Namespace) -> None:
    """Time the decoding of gain-map JPEGs against libultrahdr."""
    files = {}
    for label, size in SIZES.items():
        sdr, hdr = develop_scene(render_noisy_scene(3, size))
        files[f"at {label}"] = [directory / f"{size[0]}.jpg"]
        gmdata.write_hdr(directory / f"{size[0]}.jpg", hdr, sdr)
    if options.real_images:
        files["real images"] = list(filter(_decode_with_libultrahdr, sorted(options.real_images.iterdir())))
    for label, paths in files.items():
        seconds = measure_seconds(lambda paths=paths: all(map(gmdata.read_hdr, paths)), 5)
        peer_seconds = measure_seconds(lambda paths=paths: all(map(_decode_with_libultrahdr, paths)), 3)
        job = f"Gain-map JPEG to HDR, {label}; libultrahdr"
        print_row(job, seconds / len(paths), peer_seconds / len(paths), "4x")


def _decode_with_libultrahdr(path: Path) -> bool:
    """Decode the file, and return whether that succeeded."""
    try:
        return imagecodecs.ultrahdr_decode(path.read_bytes()).size > 0
    except imagecodecs.UltrahdrError:
        return False


def time_raw(directory: Path, options: argparse.Namespace) -> None:
    """Time building a pair from a RAW file against demosaicing it."""

    def build_pair(path: Path) -> None:
        shutil.rmtree(directory / "dataset", ignore_errors=True)
        gmdata.build(path, directory / "dataset")

    def demosaic(path: Path) -> None:
        rawpy.imread(str(path)).postprocess(output_bps=16)

    synthetic = directory / "16 MP.dng"
    synthetic.write_bytes(encode_dng(render_noisy_scene(4, (3264, 4928))))
    for path in (synthetic, *options.raw):
        arguments = str(path), tempfile.mkdtemp(dir=directory)
        code = f"import gmdata; gmdata.build(*{arguments}, workers=gmdata.Workers(0))"
        print_row(
            f"{path.name} to a stored pair; rawpy's AHD",
            measure_seconds(partial(build_pair, path), 3),
            measure_seconds(partial(demosaic, path), 3),
            "2x its time, 1.5 GB",
            f"{measure_peak_gigabytes(code):.2f} GB",
        )


def _link_copies(source: Path, directory: Path, count: int) -> Path:
    directory.mkdir()
    for index in range(count):
        os.link(source, directory / f"{index}{source.suffix}")
    return directory


def time_predict_command(directory: Path, options: argparse.Namespace) -> None:
    """Time `gmlut predict` against Pillow."""

    def predict(inputs: Path) -> None:
        run_command("gmlut", "predict", inputs, "--out", tempfile.mkdtemp(dir=directory))

    source = directory / "a.jpg"
    Image.fromarray(develop_scene(render_noisy_scene(5, (3024, 4032)))[0].pixels).save(source, quality=92)
    peer_seconds = measure_seconds(lambda: Image.open(source).save(io.BytesIO(), "JPEG", quality=92))
    seconds = {}
    for count in (1, 4, 36):
        seconds[count] = measure_seconds(partial(predict, _link_copies(source, directory / str(count), count)), 3)
    job = "`gmlut predict`, each further 12 MP JPEG; Pillow's decode and encode"
    print_row(job, (seconds[36] - seconds[4]) / 32, peer_seconds, "2x its time")
    script = "import sys; from PIL import Image; Image.open(sys.argv[1]).save(sys.argv[2], quality=92)"
    process_seconds = measure_seconds(partial(run_command, "python", "-c", script, source, directory / "b.jpg"))
    print_row("`gmlut predict`, one 12 MP JPEG; a Pillow process", seconds[1], process_seconds, "4x its time")


def time_score_command(directory: Path, options: argparse.Namespace) -> None:
    """Time `gmeval score` on large and on small images."""
    for label, size, count in (("eight 4K", UHD, 8), ("a thousand 128 x 96", (96, 128), 1000)):
        inputs = []
        for index, image in enumerate(_create_pair(size)):
            source = directory / f"{count}-{index}.exr"
            gmdata.write_hdr(source, gmdata.HdrImage(image.pixels.astype("f2"), image.primaries))
            inputs.append(_link_copies(source, source.with_suffix(""), count))
        for names in (SEVEN_METRICS, DEFAULT_METRICS):
            arguments = "score", *inputs, "--out", directory / f"{count}.csv", "--metrics", ",".join(names)
            seconds = measure_seconds(partial(run_command, "gmeval", *arguments), 1)
            print_row(f"`gmeval score`, {len(names)} metrics on {label} EXR pairs", seconds)


def time_start_up(directory: Path, options: argparse.Namespace) -> None:
    """Time `--help`, and each command with an empty and with a filled kernel cache."""
    seconds = [measure_seconds(partial(run_command, name, "--help")) for name in ("gmdata", "gmeval", "gmlut")]
    print_row("The slowest `--help`", max(seconds), target="300 ms")
    sdr, hdr = develop_scene(render_noisy_scene(6, (384, 512)))
    jpeg, exr = directory / "a.jpg", directory / "b.exr"
    gmdata.write_hdr(jpeg, hdr, sdr)
    gmdata.write_hdr(exr, hdr)
    commands = {"gmdata": ("build", exr), "gmeval": ("score", jpeg, exr), "gmlut": ("predict", jpeg)}
    for program, arguments in commands.items():
        os.environ["NUMBA_CACHE_DIR"] = str(directory / f"{program} cache")
        for state in ("first run", "later runs"):
            command = partial(run_command, program, *arguments, "--out", directory / f"{program} {state}")
            seconds = measure_seconds(command, 1, warm_up=False)
            print_row(f"`{program} {arguments[0]}`, one small image, {state}", seconds)
    del os.environ["NUMBA_CACHE_DIR"]


BENCHMARKS = {
    "prediction": time_prediction,
    "metrics": time_metrics,
    "hdrvdp3": time_hdrvdp3,
    "decoding": time_decoding,
    "raw": time_raw,
    "predict-command": time_predict_command,
    "score-command": time_score_command,
    "start-up": time_start_up,
}


def main() -> None:
    """Run the benchmarks that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--official", type=Path, help="the directory of HDR-VDP 3.0.7, to time it under Octave")
    parser.add_argument("--photos", dest="real_images", type=Path, help="a directory of gain-map JPEGs to decode")
    parser.add_argument("--raw", type=Path, nargs="+", default=[], help="RAW files to develop")
    options = parser.parse_args()
    print("| Job; peer | Time | Peer | Ratio | Target | Notes |\n|---|--:|--:|--:|---|---|")
    for name in options.only:
        with tempfile.TemporaryDirectory() as directory:
            BENCHMARKS[name](Path(directory), options)


if __name__ == "__main__":
    main()
