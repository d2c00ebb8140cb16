"""The rules that relate the file names of predictions to those of references.

All names are normalised with `normalise_name`, and have no extension. A suffix is the end of a name, starting at
a separator. It is a decoration if it gives a file's role or method (`_pred`), and an identifier if it
distinguishes one image from another (`_2`). Only decorations are ignored when names are compared.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

_SEPARATOR = re.compile(r"[-_. ]")
_PREDICTION_WORDS = (
    *("pd", "pred", "predict", "predicted", "prediction", "out", "output", "res", "result"),
    *("est", "estimate", "estimated", "recon", "reconstructed", "reconstruction", "ours"),
)
_REFERENCE_WORDS = ("ground[-_. ]?truth", "gt", "ref", "reference", "target", "truth")
PREDICTION_SUFFIX = re.compile(rf"[-_. ]({'|'.join(_PREDICTION_WORDS)})$")
REFERENCE_SUFFIX = re.compile(rf"[-_. ]({'|'.join(_REFERENCE_WORDS)})$")
HDR_SUFFIX = re.compile(r"[-_. ]hdr$")  # used for both roles
_IDENTIFIER = re.compile(
    r"""[(\[#]? [fv]? \d+ [a-j]? [)\]]?  # 2, 002, 2b, (2), v2, f001
    | [a-z]
    | (copy|crop|frame|image|img|part|patch|scene|shot|take|tile|variant|view) \d*
    | left | right | top | bottom""",
    re.VERBOSE,
)


def remove_reference_suffix(name: str) -> str:
    """Return `name` without a suffix such as `_gt` or `_hdr`."""
    suffix = REFERENCE_SUFFIX.search(name) or HDR_SUFFIX.search(name)
    return name[: suffix.start()] if suffix else name


def find_candidates(reference_names: Collection[str], prediction_names: Sequence[str]) -> dict[str, list[int]]:
    """Return, for each reference name, the indices of the prediction names that match it."""
    candidates: dict[str, list[int]] = {name: [] for name in reference_names}
    references_by_stem = _index_by_stem(candidates)
    matches_by_suffix: dict[str, list[tuple[str, int]]] = defaultdict(list)
    reference_copies = []
    for index, name in enumerate(prediction_names):
        if REFERENCE_SUFFIX.search(name):
            reference_copies.append(index)
            continue
        for stem, suffix in _list_splits(name):
            if stem in references_by_stem:
                matches_by_suffix[suffix].append((references_by_stem[stem], index))
                break

    suffix_counts = Counter(suffix for name in prediction_names for _, suffix in _list_splits(name))
    for suffix, matches in matches_by_suffix.items():
        matched_count = len({reference for reference, _ in matches})
        is_common = suffix_counts[suffix] > 1 and 2 * matched_count > len(candidates)
        if _is_decoration(suffix, is_common):
            for reference, index in matches:
                candidates[reference].append(index)

    # A file named `a_gt` is a prediction only if predictions keep their references' names. If any reference
    # named in this way has another candidate, these files are copies of the references.
    if not any(indices and REFERENCE_SUFFIX.search(name) for name, indices in candidates.items()):
        for index in reference_copies:
            if prediction_names[index] in candidates:
                candidates[prediction_names[index]].append(index)
    return candidates


def _index_by_stem(reference_names: Collection[str]) -> dict[str, str]:
    """Map each name to itself. If all names have a reference suffix, also map the names without it."""
    index = {name: name for name in reference_names}
    stems = {remove_reference_suffix(name): name for name in reference_names}
    if len(stems) == len(index) and stems.keys().isdisjoint(index):
        index |= stems
    return index


def _list_splits(name: str) -> list[tuple[str, str]]:
    """List the `(stem, suffix)` splits of `name`, starting with the empty suffix."""
    offsets = [separator.start() for separator in _SEPARATOR.finditer(name)]
    return [(name[:offset], name[offset:]) for offset in [len(name), *reversed(offsets)]]


def _is_decoration(suffix: str, is_common: bool) -> bool:
    """Return whether `suffix` can be ignored. An unknown word can be only if most predictions have it."""
    unknown_words = [word for word in _SEPARATOR.split(suffix) if word not in ("", "hdr", *_PREDICTION_WORDS)]
    return not unknown_words or (is_common and not _IDENTIFIER.fullmatch(unknown_words[0]))
