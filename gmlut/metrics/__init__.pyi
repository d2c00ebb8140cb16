from .scores import compute_scores as compute_scores
