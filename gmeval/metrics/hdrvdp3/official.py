"""The official HDR-VDP-3 release, run by a persistent Octave or MATLAB process."""

import functools
import os
import queue
import shutil
import subprocess
import tempfile
import threading
import time
import weakref
from collections import deque
from pathlib import Path
from typing import IO

import numpy as np
import psutil

from gmdata.errors import InputError

from ...protocol import HdrVdpInstallation
from .model import Result, Viewing

_STARTUP_TIMEOUT_SECONDS = 120
_RESPONSE_PREFIX = "GMEVAL "  # distinguishes the responses of gmeval_serve.m from other output


def _enqueue_lines(stream: IO[str], lines: queue.Queue[str | None]) -> None:
    """Put each line of `stream` in `lines`, followed by None at the end of the stream."""
    with stream:
        for line in stream:
            lines.put(line.strip())
    lines.put(None)


def _terminate_process(process: subprocess.Popen[str], working_directory: str) -> None:
    if process.poll() is None:
        for child in psutil.Process(process.pid).children(recursive=True):  # Octave and MATLAB use a launcher
            child.kill()
        process.kill()
    process.wait()
    shutil.rmtree(working_directory, ignore_errors=True)


class Interpreter:
    """An Octave or MATLAB process that runs gmeval_serve.m. It is thread-safe, and restarts after a failure.

    Attributes:
        close: Call this to terminate the process. It is also called on garbage collection and at exit.
    """

    def __init__(self, installation: HdrVdpInstallation) -> None:
        self._installation = installation
        self._lock = threading.Lock()
        self._start_process()

    def compare(self, test: np.ndarray, reference: np.ndarray, viewing: Viewing) -> Result:
        """Score two images of shape (H, W, 3) in cd/m². The result has no `p_map`.

        Raises:
            InputError: The interpreter reported an error, exited or exceeded the installation's timeout.
        """
        with self._lock:
            if self._process.poll() is not None:
                self.close()
                self._start_process()
            np.stack([test, reference], dtype=np.float32).tofile(self._pair_path)
            height, width = test.shape[:2]
            request = width, height, float(viewing.pixels_per_degree), viewing.encoding, viewing.display
            print(*request, file=self._process.stdin, flush=True)
            q, q_jod, p_det = map(float, self._read_response(self._installation.timeout_seconds))
        return Result(q, q_jod, p_det=p_det)

    def _start_process(self) -> None:
        command = self._installation.build_command()
        working_directory = tempfile.mkdtemp(prefix="gmlut-hdrvdp3-")
        shutil.copy(Path(__file__).with_name("gmeval_serve.m"), working_directory)
        self._pair_path = Path(working_directory, "pair.f32")
        paths = {"GMEVAL_HDRVDP3": str(self._installation.directory), "GMEVAL_PAIR": str(self._pair_path)}
        self._process = subprocess.Popen(
            command,
            cwd=working_directory,
            env=os.environ | paths,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self.close = weakref.finalize(self, _terminate_process, self._process, working_directory)
        self._lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=_enqueue_lines, args=(self._process.stdout, self._lines), daemon=True).start()
        self._read_response(_STARTUP_TIMEOUT_SECONDS)

    def _read_response(self, timeout_seconds: float) -> list[str]:
        """Return the values of the next response. On any failure, terminate the process and raise InputError."""
        deadline = time.monotonic() + timeout_seconds
        recent_output: deque[str] = deque(maxlen=3)
        try:
            while (line := self._lines.get(timeout=max(0, deadline - time.monotonic()))) is not None:
                if line.startswith(f"{_RESPONSE_PREFIX}FAILED"):
                    reason = f"failed: {line.split(' ', 2)[-1]}"
                    break
                if line.startswith(_RESPONSE_PREFIX):
                    return line.split()[2:]
                if line:
                    recent_output.append(line)
            else:
                reason = f"exited: {' '.join(recent_output)}"
        except queue.Empty:
            reason = f"timed out after {timeout_seconds:g} s (see --timeout)"
        self.close()
        raise InputError(f"the official HDR-VDP-3 in {self._installation.program} {reason}")


@functools.cache
def get_interpreter(installation: HdrVdpInstallation) -> Interpreter:
    """Return this process's interpreter for `installation`, and start it on the first call."""
    return Interpreter(installation)
