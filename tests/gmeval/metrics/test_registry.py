import pytest

import gmeval
from gmdata import InputError
from gmeval.metrics import Metric
from tests.gmeval.metrics.helpers import create_distorted_pair

MAE_MODULE = """
def mae_nits(comparison):
    prediction, reference = comparison.nits("bt2020")
    return {"mae_nits": abs(prediction - reference).mean()}
"""


def test_unknown_metric_is_rejected_with_a_suggestion():
    with pytest.raises(InputError, match=r"'psnr_qp'.*psnr_pq"):
        gmeval.score(*create_distorted_pair(), ["psnr_qp"])


def test_empty_selection_is_rejected():
    with pytest.raises(InputError, match="at least one metric, got ' , '"):
        gmeval.score(*create_distorted_pair(), " , ")


def test_registered_metric_is_imported_and_computed(tmp_path, monkeypatch):
    (tmp_path / "mae.py").write_text(MAE_MODULE)
    monkeypatch.setattr("gmeval.metrics.__path__", [*gmeval.metrics.__path__, str(tmp_path)])
    metric = Metric("MAE", "mae.mae_nits", digits=2, higher_is_better=False)
    monkeypatch.setitem(gmeval.METRICS, "mae_nits", metric)
    prediction, reference = create_distorted_pair(primaries="bt2020")
    expected = 203 * abs(prediction.pixels.clip(0) - reference.pixels).mean()
    assert gmeval.score(prediction, reference, "mae_nits") == {"mae_nits": pytest.approx(expected, rel=1e-4)}
