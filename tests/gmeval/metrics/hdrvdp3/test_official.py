"""The wrapper of the official HDR-VDP-3. Set HDRVDP3_FOLDER to test it with the real release."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from gmdata import InputError
from gmeval.metrics.hdrvdp3 import Viewing
from gmeval.metrics.hdrvdp3.official import Interpreter, get_interpreter
from gmeval.protocol import HdrVdpInstallation
from tests.gmeval.metrics.helpers import GOLDEN_CASES, generate_hdrvdp3_cases
from tests.support import invoke_command, write_file, write_scenes

requires_octave = pytest.mark.skipif(not shutil.which("octave"), reason="Octave is not installed")
# The stub returns values derived from its arguments, so that the tests can check what the interpreter received.
HDRVDP3_STUB = b"""function r = hdrvdp3(task, test, reference, encoding, ppd, options)
if ppd == 2, error('simulated failure'); elseif ppd == 3, pause(60); end
disp('unrelated output');
r = struct('Q', test(1, 3, 2) + 1000 * reference(2, 1, 3), 'Q_JOD', ppd + numel(options{2}), 'P_det', getpid());
"""
PIXELS = np.arange(24, dtype=np.float32).reshape(2, 4, 3)


@requires_octave
def test_interpreter_is_reused_and_restarts_after_errors(tmp_path):
    directory = write_file(tmp_path / 'it\'s "é" $(x); =1' / "hdrvdp3.m", HDRVDP3_STUB).parent
    with closing(Interpreter(HdrVdpInstallation(directory, timeout_seconds=3))) as interpreter:

        def compare_pixels(pixels_per_degree):
            return interpreter.compare(PIXELS, PIXELS + 1, Viewing(pixels_per_degree, "rgb-bt.2020", "oled"))

        first, second = compare_pixels(50), compare_pixels(30.5)
        assert first.q == 7 + 15_000
        assert first.q_jod == 54
        assert second.q_jod == 34.5
        assert second.p_det == first.p_det  # the process ID
        with pytest.raises(InputError, match="simulated failure"):
            compare_pixels(2)
        with pytest.raises(InputError, match="timed out after 3 s"):
            compare_pixels(3)
        assert compare_pixels(50).q == first.q


def test_invalid_directory_or_interpreter_is_reported_once(tmp_path):
    directory = write_scenes(tmp_path / "in", [0, 1])[0].parent
    arguments = "score", directory, directory, "--out", tmp_path / "scores.csv", "--official", tmp_path
    assert invoke_command("gmeval", *arguments).stderr.count("hdrvdp3.m") == 1
    write_file(tmp_path / "hdrvdp3.m", HDRVDP3_STUB)
    stderr = invoke_command("gmeval", *arguments, "--interpreter", "no-such-octave").stderr
    assert stderr.count("no-such-octave") == 1
    assert "not found" in stderr


@requires_octave
@pytest.mark.skipif("HDRVDP3_FOLDER" not in os.environ, reason="HDRVDP3_FOLDER is not set")
@pytest.mark.parametrize("name", GOLDEN_CASES)
def test_real_release_reproduces_golden_scores(name):
    interpreter = get_interpreter(HdrVdpInstallation(Path(os.environ["HDRVDP3_FOLDER"])))
    for arguments, expected in generate_hdrvdp3_cases(name):
        assert interpreter.compare(*arguments).q_jod == pytest.approx(expected["Q_JOD"], abs=1e-5)
