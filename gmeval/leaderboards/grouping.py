"""Grouping of score files by test set, with checks that their scores can be compared."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gmdata.errors import InputError

from ..protocol import list_protocol_differences
from ..score_file import ScoreSet


class RankingKey(NamedTuple):
    """Identifies one ranking: the name of a test set, and one of `TRACKS`."""

    dataset: str
    track: str


@dataclass(frozen=True)
class MethodScores:
    """The scores of one method on one test set.

    Attributes:
        method: A name that is unique in the ranking.
        scores: The scores of the first training seed.
        other_seeds: The scores of further seeds.
    """

    method: str
    scores: ScoreSet
    other_seeds: tuple[ScoreSet, ...] = ()

    @property
    def runs(self) -> tuple[ScoreSet, ...]:
        """The scores of every seed."""
        return self.scores, *self.other_seeds


def group_score_files(paths: list[Path], *, seeds: bool = False) -> dict[RankingKey, list[MethodScores]]:
    """Read score files, and group them by test set and track.

    Args:
        paths: Score files. Their references' fingerprints identify the test sets.
        seeds: Combine the files that store the same method name, as training seeds of that method.

    Returns:
        The methods of each ranking. A test set has the `dataset` name in its first file.

    Raises:
        InputError: A file has unscored images, protocols differ, one name is used for different test sets, or
            two methods have the same name.
    """
    if not paths:
        raise InputError("no score files were given")
    score_sets = [ScoreSet.read(path) for path in {path.resolve(): path for path in paths}.values()]
    first_by_dataset: dict[str, ScoreSet] = {}
    names_by_fingerprints: dict[tuple[str, ...], str] = {}
    rankings: dict[RankingKey, list[ScoreSet]] = defaultdict(list)
    for scores in score_sets:
        scores.check_complete()
        _check_same_protocol(scores, score_sets[0])
        _check_same_references(scores, first_by_dataset.setdefault(scores.metadata["dataset"], scores))
        dataset = names_by_fingerprints.setdefault(_list_fingerprints(scores), scores.metadata["dataset"])
        rankings[RankingKey(dataset, scores.track)].append(scores)
    return {key: (_combine_seeds if seeds else _name_methods)(group) for key, group in rankings.items()}


def _combine_seeds(score_sets: list[ScoreSet]) -> list[MethodScores]:
    runs_by_method: dict[str | int, list[ScoreSet]] = defaultdict(list)
    for index, scores in enumerate(score_sets):
        runs = runs_by_method[scores.metadata["method"] or index]
        if runs and scores.metrics != runs[0].metrics:
            raise InputError(f"has different metrics from {runs[0].path}, another seed of its method", scores.path)
        runs.append(scores)
    methods = _name_methods([runs[0] for runs in runs_by_method.values()])
    return [
        replace(method, other_seeds=tuple(runs[1:]))
        for method, runs in zip(methods, runs_by_method.values(), strict=True)
    ]


def _list_fingerprints(scores: ScoreSet) -> tuple[str, ...]:
    return tuple(sorted(row["gt_fingerprint"] for row in scores.rows))


def _check_same_protocol(scores: ScoreSet, expected: ScoreSet) -> None:
    differences = [
        f"{column} {value} against {expected_value}"
        for column, value, expected_value in list_protocol_differences(scores.protocol, expected.protocol)
    ]
    if differences:
        raise InputError(f"has a different protocol from {expected.path}: {', '.join(differences)}", scores.path)


def _check_same_references(scores: ScoreSet, expected: ScoreSet) -> None:
    fingerprints, expected_fingerprints = _list_fingerprints(scores), _list_fingerprints(expected)
    if fingerprints != expected_fingerprints:
        common_count = len(set(fingerprints) & set(expected_fingerprints))
        raise InputError(
            f"has different references from {expected.path} ({len(fingerprints)} against"
            f" {len(expected_fingerprints)}, with {common_count} in common)."
            " If it is another test set, name it with --dataset when scoring",
            scores.path,
        )


def _name_methods(score_sets: list[ScoreSet]) -> list[MethodScores]:
    """Give each method the first of its candidate names that no other method has."""
    name_counts = Counter(name for scores in score_sets for name in set(_list_candidate_names(scores)))
    methods = []
    for scores in score_sets:
        candidates = _list_candidate_names(scores)
        unique_names = [name for name in candidates if name_counts[name] == 1]
        if not unique_names:
            raise InputError(
                f"is one of several files for the method {candidates[0]}: name each with --method when scoring,"
                " or pass --seeds if they are training seeds with the same --method",
                scores.path,
            )
        methods.append(MethodScores(unique_names[0], scores))
    return methods


def _list_candidate_names(scores: ScoreSet) -> list[str]:
    """Return the stored method name, or else the names of the file, its predictions and its directory."""
    if scores.metadata["method"]:
        return [scores.metadata["method"]]
    assert scores.path is not None
    path = scores.path.absolute()
    names = [Path(scores.metadata["predictions"]).name, path.parent.name]
    return names if path.stem == "scores" else [path.stem, *names]
