"""Helpers for several test modules."""

import html
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import gmdata
import gmeval
from gmdata.develop.tone_mapping import develop_scene
from gmdata.formats import ultrahdr
from gmdata.synthetic import render_scene

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
IN_PROCESS = gmdata.Workers(0)


def load_shared_cases(file, key):
    """Return `key` of a JSON file of expected values, or an empty dictionary without the real data."""
    return json.loads((SHARED / file).read_text())[key] if (SHARED / file).exists() else {}


def create_renditions(seed=0, size=(96, 128)):
    return develop_scene(render_scene(seed, size))


def write_scenes(directory, seeds, size=(64, 96)):
    paths = [directory / f"scene{seed:02}.exr" for seed in seeds]
    for seed, path in zip(seeds, paths, strict=True):
        gmdata.write_hdr(path, render_scene(seed, size))
    return paths


def encode_jpeg(codes, **options):
    stream = io.BytesIO()
    Image.fromarray(codes).save(stream, "JPEG", **{"quality": 95} | options)
    return stream.getvalue()


def create_ultrahdr(seed=0, size=(96, 128)):
    sdr, hdr = create_renditions(seed, size)
    return ultrahdr.encode_ultrahdr(ultrahdr.encode_base(sdr), hdr)


def write_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def compute_psnr_pq(first, second):
    return gmeval.score(first, second, ["psnr_pq"])["psnr_pq"]


def compute_max_stops_error(first, second):
    return float(np.abs(np.log2((np.asarray(first) + 1 / 64) / (np.asarray(second) + 1 / 64))).max())


def build_command(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def invoke_command(name, *arguments):
    """Run a command in this process, and return click's result."""
    from click.testing import CliRunner
    from gmlut_cli import data, evaluate, model

    program = {"gmdata": data, "gmeval": evaluate, "gmlut": model}[name].main
    return CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)


def run_in_chromium(program, page, script):
    """Return the value of `script`, the body of an async function that runs at the end of the HTML `page`."""
    footer = f"""<pre id="result"></pre><script>(async () => {{{script}}})().catch(String)
        .then(value => document.getElementById("result").textContent = JSON.stringify(value))</script>"""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        file = write_file(Path(directory, "page.html"), (page + footer).encode())
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        flags += " --disable-component-update --disable-sync --enable-experimental-web-platform-features"
        flags += " --virtual-time-budget=20000 --dump-dom"
        if os.geteuid() == 0:
            flags += " --no-sandbox"
        arguments = [
            program,
            *flags.split(),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={directory}/profile",
        ]
        output = subprocess.run([*arguments, file.as_uri()], capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r'<pre id="result">(.*?)</pre>', output, re.DOTALL)[1]))
