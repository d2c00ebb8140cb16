"""The examples, commands and links in the manual must work."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
from gmlut_cli import data, evaluate, model

import gmdata
from tests.support import create_renditions, create_ultrahdr, encode_jpeg, write_file, write_scenes

ROOT = Path(__file__).parents[2]
PAGES = {str(path.relative_to(ROOT)): path.read_text() for path in (*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md"))}
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PROGRAMS = {"gmdata": data.main, "gmeval": evaluate.main, "gmlut": model.main}


@pytest.fixture(scope="module")
def example_files(tmp_path_factory, dataset):
    """A directory with the files that the manual's examples name."""
    root = tmp_path_factory.mktemp("examples")
    write_file(root / "photo.jpg", create_ultrahdr())
    write_scenes(root / "scenes", range(12))
    shutil.copytree(dataset.root, root / "data")
    for seed in range(2):
        sdr, hdr = create_renditions(seed)
        write_file(root / f"holiday/{seed}.jpg", encode_jpeg(sdr.pixels))
        gmdata.write_hdr(root / f"predictions/{seed}.exr", sdr.to_linear())
        gmdata.write_hdr(root / f"references/{seed}.exr", hdr)
    return root


@pytest.mark.parametrize("page", [page for page in PAGES if PYTHON_BLOCK.search(PAGES[page])])
def test_python_blocks_run(page, example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "examples"))
    script = write_file(tmp_path / "example.py", "\n".join(PYTHON_BLOCK.findall(PAGES[page])).encode())
    assert any(not name.startswith("__") for name in runpy.run_path(script))


def test_commands_exist_with_their_options():
    text = "".join(PAGES.values()).replace("\\\n", " ")
    uses = re.findall(r"(?:^|`|bin/|--no-python )(gmdata|gmeval|gmlut) ([a-z]+)([^`\n#]*)", text, re.MULTILINE)
    assert len(uses) > 20
    for program, name, arguments in uses:
        parameters = PROGRAMS[program].commands[name].params
        flags = {flag for parameter in parameters for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", arguments)) <= flags | {"--help"}, (program, name, arguments)


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_api_reference_is_up_to_date():
    generate_reference = runpy.run_path(ROOT / "docs/generate_api.py")["generate_reference"]
    assert PAGES["docs/api.md"] == generate_reference(), "run `make docs`"
