import numpy as np
import pytest

from gmdata import InputError
from gmeval.metrics.hdrvdp3 import Viewing, compare
from tests.gmeval.metrics.helpers import GOLDEN_CASES, generate_hdrvdp3_cases


@pytest.mark.parametrize("name", GOLDEN_CASES)
def test_scores_match_official_code_in_every_configuration(name):
    for arguments, expected in generate_hdrvdp3_cases(name):
        result = compare(*arguments, visibility=True)
        assert result.q_jod == pytest.approx(expected["Q_JOD"], abs=5e-5)
        assert result.q == pytest.approx(expected["Q"], abs=5e-5)
        assert result.p_det == pytest.approx(expected["P_det"], abs=5e-5)


def test_invalid_arguments_are_reported_with_their_values():
    with pytest.raises(InputError, match=r"encoding .* got 'xyz'"):
        Viewing(50, "xyz", "oled")
    with pytest.raises(InputError, match=r"display .* got 'plasma'"):
        Viewing(50, "rgb-native", "plasma")
    with pytest.raises(InputError, match=r"got \(4, 4, 3\) and \(4, 5, 3\)"):
        compare(np.ones((4, 4, 3)), np.ones((4, 5, 3)), Viewing(50, "rgb-native", "oled"))
