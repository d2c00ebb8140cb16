from .batch_scoring import score_folder as score_folder
from .leaderboards.html_report import write_report as write_report
from .leaderboards.ranking import build_leaderboard as build_leaderboard
from .metrics import METRICS as METRICS
from .protocol import Protocol as Protocol
from .score_file import ScoreSet as ScoreSet
from .scoring import score as score
from .scoring import visibility_map as visibility_map
