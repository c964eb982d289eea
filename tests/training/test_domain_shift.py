"""The calibration's caution, on Gaussian scores whose true ratios are known."""

import numpy as np
import pytest

import voxfuse
from voxfuse.io.scores import ScoreTable
from voxfuse.system.recipe import TrainingSettings
from voxfuse.training.domain_shift import calibrator_with_domain_shift
from voxfuse.training.held_out import HeldOut

COUNT = 24_000
IS_TARGET = np.arange(COUNT) % 3 == 0
STYLED = (np.arange(COUNT) % 4 == 0).astype(float)
SECONDS = np.random.default_rng(1).choice([2.0, 60.0], COUNT)
TERMS = np.column_stack([np.ones(COUNT), SECONDS**-0.5, STYLED])
CUES = ("neural", "spectrum")
GAPS = np.array([3.0, 1.5])
SCORES = np.random.default_rng(0).normal(size=(COUNT, 2)) + IS_TARGET[:, None] * GAPS
ONE_CORPUS = np.zeros(COUNT, int)
TWO_CORPORA = (np.arange(COUNT) >= COUNT // 2).astype(int)


def fitted(scores=SCORES, corpora=TWO_CORPORA, **training):
    held_out = HeldOut((), None, corpora, ScoreTable.of({}, IS_TARGET), TERMS, SECONDS, STYLED, {})
    recipe = voxfuse.Recipe.load().model_copy(update={"training": TrainingSettings(**training)})
    return calibrator_with_domain_shift(held_out, recipe, CUES, scores, np.arange(COUNT))


def misleading(calibrator, rise, styled=0):
    """The share of impostors at a ratio of 10, if their scores rise by a share of the gap."""
    rows = ~IS_TARGET & (styled == STYLED)
    return np.mean(calibrator.log10_lr(SCORES[rows] + rise * GAPS, TERMS[rows]) >= 1)


def test_without_a_shift_it_gives_the_true_ratio():
    true = (SCORES - GAPS / 2) @ GAPS / np.log(10)
    assert np.abs(fitted(unfamiliar_share=0).log10_lr(SCORES, TERMS) - true).mean() < 0.15


def test_it_holds_back_strangers_who_share_a_setup_and_more_so_a_style():
    plain, cautious = fitted(unfamiliar_share=0), fitted(setup_rise=0.25)
    assert misleading(plain, 0.4) > 0.1 > 0.05 > misleading(cautious, 0.4)
    assert misleading(cautious, 0.7, styled=1) < misleading(cautious, 0.7) / 3


def test_one_corpus_makes_it_more_cautious():
    assert misleading(fitted(corpora=ONE_CORPUS), 0.5) < misleading(fitted(), 0.5) / 2


def test_a_cue_keeps_its_weight_though_a_corpus_scores_higher_on_it():
    raised = SCORES + TWO_CORPORA[:, None] * [0, 4]
    weights = fitted(raised).weights(TERMS[SECONDS == 60]).mean(axis=0)
    assert weights[1] / weights[0] == pytest.approx(GAPS[1] / GAPS[0], rel=0.15)


def test_a_like_spectrum_counts_less_than_an_unlike_one():
    neural, spectrum = np.exp(fitted().log_factors)
    assert spectrum < neural / 2 < 0.5
