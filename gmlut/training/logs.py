"""The history of a run, as a CSV table, TensorBoard events and a figure."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gmdata.runtime.atomic_io import write_atomically, write_bytes

from .state import HistoryRow

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ScalarName = Literal["loss", "learning_rate", "val_psnr_pq"]
SCALAR_NAMES: tuple[ScalarName, ...] = ("loss", "learning_rate", "val_psnr_pq")
LOG_COLUMNS = ("step", "seconds", *SCALAR_NAMES)
EVENTS_VERSION = "brain.Event:2"
CURVES_MARKER = "gmlut training curves"
_CURVE_LABELS: dict[ScalarName, str] = {"loss": "Training loss", "val_psnr_pq": "Validation PQ-PSNR (dB)"}


def write_events(path: Path, history: list[HistoryRow]) -> None:
    """Write all of `history` as a TensorBoard event file.

    The file is rewritten each time, so that a resumed run repeats no step. Earlier records keep their offsets,
    so a running TensorBoard continues to read it.
    """
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter

    stream = io.BytesIO()
    writer = RecordWriter(stream)
    writer.write(Event(file_version=EVENTS_VERSION).SerializeToString())
    for row in history:
        values = [Summary.Value(tag=name, simple_value=row[name]) for name in SCALAR_NAMES if row[name] is not None]
        event = Event(wall_time=row["seconds"], step=row["step"], summary=Summary(value=values))
        writer.write(event.SerializeToString())
    write_bytes(path, stream.getvalue())


def plot_curves(history: list[HistoryRow]) -> "Figure":
    """Return a figure of the training loss and the validation PQ-PSNR in dB against the step."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for index, (name, label) in enumerate(_CURVE_LABELS.items(), start=1):
        points = {row["step"]: value for row in history if (value := row[name]) is not None}
        axes = figure.add_subplot(1, 2, index, xlabel="Step", ylabel=label)
        axes.plot(list(points), list(points.values()), marker=".")
    return figure


def write_curves(path: Path, history: list[HistoryRow]) -> None:
    """Write the figure of `plot_curves` as a PNG file that contains `CURVES_MARKER`."""
    figure = plot_curves(history)
    with write_atomically(path) as partial:
        figure.savefig(partial, format="png", metadata={"Comment": CURVES_MARKER})
