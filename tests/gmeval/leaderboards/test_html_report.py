import re

import gmdata
import gmeval
from tests.gmeval.support import SPECIAL_NAME, invoke_score, write_image_pairs, write_score_file
from tests.support import IN_PROCESS, invoke_command, run_in_chromium, write_file

SORT_SCRIPT = """
    await new Promise(resolve => addEventListener("load", resolve));
    const listMethods = () => [...document.querySelector("tbody").rows].map(row => row.cells[0].textContent);
    const initialOrder = listMethods();
    document.querySelectorAll("th button")[4].click();
    const imageCount = [...document.images].filter(image => image.naturalWidth).length;
    return {initialOrder, sortedOrder: listMethods(), imageCount, injectedScriptRan: Boolean(window.ran)};"""


def test_report_sorts_and_shows_images_in_chromium(dataset, tmp_path, chromium):
    for exponent, method in ((0.9, "mild"), (0.6, SPECIAL_NAME)):
        predictions = tmp_path / str(exponent)
        for stored in dataset.pairs("test"):
            hdr = stored.pair().hdr()
            gmdata.write_hdr(
                predictions / f"{stored.entry.id}.exr", gmdata.HdrImage(hdr.pixels**exponent, hdr.primaries)
            )
        gmeval.score_folder(predictions, dataset.root, tmp_path / f"{exponent}.csv", method=method, workers=IN_PROCESS)
    costs = write_file(tmp_path / "costs.txt", b"method,ms_4k\nmild,5\n")
    arguments = [*tmp_path.glob("*.csv"), "--costs", costs, "--out", tmp_path / "report.html"]
    assert invoke_command("gmeval", "report", *arguments).exit_code == 0
    page = (tmp_path / "report.html").read_text()
    result = run_in_chromium(chromium, page, SORT_SCRIPT)
    assert result["initialOrder"] == ["mild", SPECIAL_NAME]
    assert result["sortedOrder"] == [SPECIAL_NAME, "mild"]
    assert result["imageCount"] == 2 + 2 * 2 * 3  # two charts, and three views of two images of two methods
    assert not result["injectedScriptRan"]
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_report_states_that_images_are_missing(tmp_path):
    gmeval.write_report(write_score_file(tmp_path / "a.csv"), tmp_path / "report.html")
    assert "moved or changed" in (tmp_path / "report.html").read_text()


def test_report_discloses_no_path(tmp_path):
    write_image_pairs(tmp_path)
    invoke_score(tmp_path, "--metrics", "psnr_pq")
    write_file(tmp_path / "pred/scene01.exr", b"")
    gmeval.write_report(tmp_path / "scores.csv", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("data:image/jpeg") == 3
    assert "is empty" in page
    assert tmp_path.name not in page


def test_only_an_unedited_report_is_replaced(tmp_path):
    report = tmp_path / "report.html"
    arguments = ["report", write_score_file(tmp_path / "a.csv"), "--worst", 0, "--out", report]
    assert invoke_command("gmeval", *arguments).exit_code == 0
    assert invoke_command("gmeval", *arguments).exit_code == 0
    report.write_text(report.read_text().replace("gmeval report", "My results"))
    assert invoke_command("gmeval", *arguments).exit_code == 1
    assert "My results" in report.read_text()
    assert invoke_command("gmeval", *arguments, "--overwrite").exit_code == 0
    assert "My results" not in report.read_text()
