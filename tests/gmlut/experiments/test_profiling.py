import pandas

from gmlut.experiments.profiling import COST_COLUMNS
from tests.support import invoke_command, write_file


def test_speed_reports_every_cost_and_replaces_its_earlier_table(tmp_path):
    out = write_file(tmp_path / "costs.csv", ",".join(COST_COLUMNS).encode() + b"\n")
    result = invoke_command("gmlut", "speed", "--out", out, "--device", "cpu")
    (row,) = pandas.read_csv(out).to_dict("records")
    assert tuple(row) == COST_COLUMNS
    assert "0.48 / 0.25" in result.stdout
    assert row["memory_mb_4k"] > 3840 * 2160 * 12 / 1e6  # the size of the float32 result


def test_speed_keeps_a_foreign_file(tmp_path):
    out = write_file(tmp_path / "costs.csv", b"method,parameters\ncustom,3\n")
    result = invoke_command("gmlut", "speed", "--out", out)
    assert result.exit_code == 1
    assert "--overwrite" in result.stderr
    assert out.read_bytes() == b"method,parameters\ncustom,3\n"
