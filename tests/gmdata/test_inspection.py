import gmdata
from tests.gmdata.formats.samples import LINEAR_RGB, write_exr
from tests.support import invoke_command


def test_inspect_names_options_for_untagged_file(tmp_path):
    result = invoke_command("gmdata", "inspect", write_exr(tmp_path / "a.exr", {"RGB": LINEAR_RGB}))
    assert all(words in result.stdout for words in ("10 x 6", "--unit nits", "--primaries"))


def test_inspect_reports_that_gain_file_holds_stops(tmp_path):
    report = gmdata.inspect(write_exr(tmp_path / "a.gain.exr", {"RGB": LINEAR_RGB}))
    assert report["kind"] == "gain"
    assert "stops" in report["notes"][0]
    assert "hdr" not in report
