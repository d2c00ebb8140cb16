"""Selection of the BibTeX entries in `citations.bib` that define metrics and benchmarks."""

from collections.abc import Iterable
from importlib.resources import files

# An entry is cited for every metric or preset whose name contains the key as a word.
_CITATIONS = {
    "ssim": "wang2004ssim",
    "srsim": "zhang2012srsim",
    "pq": "smpte2014st2084",
    "itp": "itu2019bt2124",
    "hdrvdp3": "mantiuk2023hdrvdp3",
    "pu21": "mantiuk2021pu21",
    "corrected": "hanji2022sihdr",
    "cvvdp": "mantiuk2024colorvideovdp",
    "fixed": "liao2025gmnet",
    "gmnet": "liao2025gmnet",
    "l": "perez2021ntire",
    "mu": "perez2021ntire",
    "ntire2021": "perez2021ntire",
    "hdrtv1k": "chen2021hdrtvnet",
}


def format_bibtex(metrics: Iterable[str], preset: str | None) -> str:
    """Return the entries for `metrics` and `preset`, each after a comment that names what it is cited for."""
    names = [*metrics, *([preset] if preset else [])]
    entries = []
    for entry in files(__package__).joinpath("citations.bib").read_text(encoding="utf-8").strip().split("\n\n"):
        key = entry.partition("{")[2].partition(",")[0]
        subjects = [name for name in names if key in map(_CITATIONS.get, name.replace("-", "_").split("_"))]
        if subjects:
            entries.append(f"% {', '.join(subjects)}\n{entry}\n\n")
    return "".join(entries) or "% These metrics need no citation.\n"
