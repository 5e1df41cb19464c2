import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from specfind.core.constants import SPEED_OF_LIGHT, Kind
from specfind.core.statistics import area_under_roc, proportion
from specfind.core.tables import make_table
from specfind.squeze.labels import paper_classes
from specfind.squeze.scoring import evaluate

QSO, BAL, STAR, GALAXY = Kind.QUASAR, Kind.BAL_QUASAR, Kind.STAR, Kind.GALAXY


def test_a_case_counted_by_hand():
    kind = np.array([QSO, BAL, QSO, QSO, STAR, GALAXY, Kind.SKY])
    z_true = np.array([3.0, 1, 2.5, 1, 0, 0.3, 0])
    z = np.array([3.004, 1.004, 0.5, 1, 2.7, 0.3, np.nan])
    prob = np.array([0.99, 0.9, 0.8, 0.22, 0.7, 0.1, np.nan])
    ones = np.ones(7)
    result = make_table(
        IS_QSO=prob > 0.5, PROB=prob, Z=z, Z_TRY=z, ZERR=ones, SNR=3 * ones, PROB_BAL=kind / 30
    )
    scores = evaluate(result, kind, z_true)

    def counts(rates):
        return [(rates[name]["count"], rates[name]["of"]) for name in ("purity", "completeness")]

    assert counts(scores) == [(2, 4), (2, 4)]
    assert counts(scores["by_threshold"][3]) == [(3, 5), (3, 4)]
    assert counts(scores["by_threshold"][3]["high_z"]) == [(1, 2), (1, 2)]  # the star is not hidden
    assert counts(scores["by_redshift"][5]) == [(0, 1), (0, 1)]
    assert counts(scores["by_snr"][2]) == counts(scores)
    assert scores["contaminants"] == {"star": 1, "galaxy": 0, "sky": 0, "quasar_at_wrong_z": 1}
    assert scores["balance"]["threshold"] == pytest.approx(0.46)
    assert scores["velocity_offsets"]["Z"]["mean"] == pytest.approx(0.0015 * SPEED_OF_LIGHT)
    assert scores["bal_auc"] == 1


def test_the_seven_classes():
    kind = np.array([STAR, QSO, QSO, BAL, BAL, GALAXY, GALAXY])
    z = np.array([1, 1.14, 1.16, 1, 2, 1, 2])
    assert paper_classes(z, kind, np.ones(7), paper=True).tolist() == [1, 3, 35, 30, 305, 4, 45]


def test_errors_are_binomial_and_never_zero():
    assert proportion(900, 1000)["error"] == pytest.approx(np.sqrt(0.9 * 0.1 / 1000), rel=0.01)
    assert proportion(9, 9)["error"] == pytest.approx(0.05)


def test_area_under_roc_agrees_with_scikit_learn():
    scores, truth = np.random.default_rng(0).integers(0, (5, 2), (200, 2)).T
    area = area_under_roc(scores[truth == 1], scores[truth == 0])
    assert area == pytest.approx(roc_auc_score(truth, scores))
