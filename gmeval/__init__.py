"""Scores for HDR predictions that anyone can reproduce, and leaderboards made from them."""

from typing import TYPE_CHECKING

from gmdata.runtime.lazy import lazy_exports

if TYPE_CHECKING:
    from .folders import score_folder as score_folder
    from .metrics import METRICS as METRICS
    from .protocol import Protocol as Protocol
    from .ranking import leaderboard as leaderboard
    from .reporting import report as report
    from .score_file import ScoreSet as ScoreSet
    from .scoring import score as score
    from .scoring import visibility_map as visibility_map
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "folders": "score_folder",
            "metrics": "METRICS",
            "protocol": "Protocol",
            "ranking": "leaderboard",
            "reporting": "report",
            "score_file": "ScoreSet",
            "scoring": "score visibility_map",
        },
    )
