"""Each normaliser and fuser against a hand calculation or another implementation."""

import math

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from tests.score_tables import by_class, gaussian_trials
from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import eer
from voxfuse.fusion import normalisers
from voxfuse.fusion.fusers import (
    Cascade,
    Lda,
    Logistic,
    MatcherWeighting,
    Product,
    Rule,
    SpoofAware,
    UserWeighting,
    Vote,
)
from voxfuse.fusion.svm import Svm
from voxfuse.fusion.vectors import JoinedVectors
from voxfuse.io.scores import ScoreTable

#  nontargets  10  20  30      60
#  targets                 40      70  80  90
LINE = by_class([40, 70, 80, 90], [10, 20, 30, 60])
TRIPLE = LINE.with_columns(dict.fromkeys("abc", LINE.columns["0"]))


@pytest.mark.parametrize(
    ("normaliser", "score", "expected"),
    [
        (normalisers.MinMax(), 110, 1.25),
        (normalisers.ZScore(), 80, 30 / math.sqrt(750)),
        (normalisers.DecimalScaling(), 80, 0.8),
        (normalisers.MedianMad(), 80, 30 / 25),
        (normalisers.DoubleSigmoid(), 45, 1 / (1 + math.exp(1))),
        (normalisers.DoubleSigmoid(), 60, 1 / (1 + math.exp(-2))),
    ],
)
def test_normalisers_by_hand(normaliser, score, expected):
    assert normaliser.fit(LINE).transform([[score]]).item() == pytest.approx(expected)


def test_tanh_ignores_outliers_among_the_targets():
    targets = np.random.default_rng(0).normal(5, 2, 2000)
    clean = normalisers.Tanh().learn(by_class(targets, [0]))
    spoilt = normalisers.Tanh().learn(by_class(np.r_[targets, [1e6] * 20], [0]))
    assert clean["centre"] == pytest.approx(5, abs=0.15)
    assert spoilt["centre"] == pytest.approx(clean["centre"], abs=0.05)
    assert spoilt["spread"] == pytest.approx(clean["spread"], rel=0.05)


def test_equalisation_gives_every_input_the_distribution_of_the_best():
    table = gaussian_trials({"weak": 1, "best": 3}, trials=5000)
    table = table.with_columns({**table.columns, "weak": np.exp(table.columns["weak"] / 2)})
    fitted = normalisers.HistogramEqualisation().fit(table)
    weak, best = fitted.transform(table.matrix()).T
    shares = np.linspace(0.02, 0.98, 20)
    np.testing.assert_array_equal(best, table.columns["best"])
    assert np.quantile(weak, shares) == pytest.approx(np.quantile(best, shares), abs=0.02)
    assert fitted.transform([[1e9, 1e9]])[0] == pytest.approx([best.max()] * 2)


@pytest.mark.parametrize(
    ("kind", "expected"), [("sum", [9, 6]), ("min", [1, 1]), ("max", [6, 3]), ("median", [2, 2])]
)
def test_rules_by_hand(kind, expected):
    assert list(Rule(kind=kind).fit(TRIPLE).transform([[1, 2, 6], [1, np.nan, 3]])) == expected


def test_two_rejections_do_not_multiply_to_an_acceptance():
    assert list(Product().fit(LINE).transform([[0.5, 0.5], [-0.9, -0.9]])) == [0.25, 0]


def test_matcher_weights_are_inverse_error_rates():
    # EERs of 1/4, 1/2 and 0, which is floored at half an error in four.
    table = LINE.with_columns({"a": LINE.columns["0"], "b": np.zeros(8), "c": LINE.labels * 1.0})
    assert MatcherWeighting().learn(table)["weights"] == pytest.approx(np.array([4, 2, 8]) / 14)


def test_each_user_leans_on_the_input_that_works_for_them():
    table = gaussian_trials({"a": 0, "b": 0}, speakers=2)
    for name, user in ("a", "s0"), ("b", "s1"):
        table.columns[name][table.is_target & (table.users == user)] += 4
    fitted = UserWeighting().fit(table)
    first, second, stranger = fitted.transform([[1, 0]] * 3, users=np.array(["s0", "s1", "?"]))
    assert first > 0.9 > 0.1 > second
    assert stranger == pytest.approx(MatcherWeighting().learn(table)["weights"][0])


@pytest.mark.parametrize("fuser", [Logistic(), Lda(), SpoofAware()])
def test_linear_fusers_find_the_true_likelihood_ratio_of_unbalanced_gaussians(fuser):
    fitted = fuser.fit(gaussian_trials({"a": 2, "b": 1}, trials=20_000))
    points = np.array([[0, 0], [1, 0.5], [2, 2]])
    assert fitted.transform(points) == pytest.approx(points @ [2, 1] - 2.5, abs=0.15)


def test_lda_agrees_with_scikit_learn():
    table = gaussian_trials({"a": 2, "b": 1})
    peer = LinearDiscriminantAnalysis(solver="lsqr", priors=[0.5, 0.5])
    expected = peer.fit(table.matrix(), table.is_target).decision_function(table.matrix())
    assert Lda().fit(table).transform(table.matrix()) == pytest.approx(expected, abs=1e-3)


def test_a_spoof_cannot_buy_its_way_in_with_a_high_speaker_score():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 500)
    columns = {"voice": 4 * (labels > 0), "live": 4 * (labels < 2)}
    table = ScoreTable.of({n: x + rng.normal(size=1500) for n, x in columns.items()}, labels)
    assert Logistic().fit(table).transform([[12, 0]]) > 0
    assert SpoofAware().fit(table).transform([[12, 0]]) < 0


def test_the_svm_agrees_with_libsvm_on_a_curved_boundary():
    points = np.random.default_rng(0).random((1500, 2))
    points[:2] = [[0, 0], [1, 1]]
    is_target = np.random.default_rng(1).normal(points.min(axis=1), 0.08) > 0.3
    table = ScoreTable.of({"x": points[:, 0], "y": points[:, 1]}, is_target)
    peer = SVC(C=100, gamma=1 / (2 * 0.3**2), class_weight="balanced").fit(points, is_target)
    found, expected = Svm(sigma=0.3).fit(table).transform(points), peer.decision_function(points)
    assert np.corrcoef(found, expected)[0, 1] > 0.995
    assert ((found > 0) == (expected > 0)).mean() > 0.99
    tuned = Svm().fit(table).transform(points)
    assert eer(tuned, is_target) < 0.7 * eer(Logistic().fit(table).transform(points), is_target)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("and", [1, 0, 0, 0, 1]), ("majority", [1, 1, 0, 0, 1]), ("or", [1, 1, 1, 0, 1])],
)
def test_votes_by_hand(kind, expected):
    rows = [[51, 51, 51], [51, 51, 49], [51, 49, 49], [49, 49, 49], [51, np.nan, np.nan]]
    assert list(Vote(kind=kind).fit(TRIPLE).transform(rows)) == expected


def test_a_cascade_moves_on_only_while_in_doubt():
    # Each input is sure below 40 and above 60, and accepts from 50.
    rows = [[61, 0, 0], [39, 99, 99], [55, 39, 99], [45, 45, 51], [45, 55, np.nan]]
    assert list(Cascade(risk=0).fit(TRIPLE).transform(rows)) == [1, 0, 0, 1, 1]


def modalities(seed, people=150):
    """Two samples of each person: a short telling vector, and a long noisy one on a large scale."""
    rng = np.random.default_rng(seed)

    def samples(width, noise):
        return rng.normal(size=(people, 1, width)) + rng.normal(0, noise, (people, 2, width))

    vectors = {"face": samples(3, 0.6), "voice": 1000 * samples(12, 1.2)}
    return {name: x.reshape(2 * people, -1) for name, x in vectors.items()}, np.arange(people)


def test_joined_vectors_beat_either_modality():
    (development, people), (test, _) = modalities(0), modalities(1)
    left, right = np.divmod(np.arange(150**2), 150)

    def error(*names):
        matcher = JoinedVectors().fit({name: development[name] for name in names}, people.repeat(2))
        sides = ({name: test[name][rows] for name in names} for rows in (2 * left, 2 * right + 1))
        return eer(matcher.score(*sides), left == right)

    assert error("face", "voice") < 0.8 * min(error("face"), error("voice"))


def test_joined_vectors_give_the_gaussian_ratio_and_cope_with_gaps():
    vectors, people = modalities(0)
    matcher = JoinedVectors().fit(vectors, people.repeat(2))
    a, b = ({name: x[row] for name, x in vectors.items()} for row in (0, 1))
    between = np.diag(matcher.between)
    pair, noise = np.r_[matcher.transform(a)[0], matcher.transform(b)[0]], np.eye(30)
    same = multivariate_normal.logpdf(pair, cov=np.kron(np.ones((2, 2)), between) + noise)
    different = multivariate_normal.logpdf(pair, cov=np.kron(np.eye(2), between) + noise)
    assert matcher.score(a, b) == pytest.approx([same - different])
    assert np.isfinite(matcher.score(a, b | {"face": [np.nan] * 3}))
    assert np.isnan(matcher.score(a, {name: x * np.nan for name, x in b.items()}))
    with pytest.raises(InputError, match="voice: expected shape"):
        matcher.score(a, {"face": b["face"]})
