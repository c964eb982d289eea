"""Choose the calibration's domain shift on development corpora that fit nothing else.

Each was recorded in one set-up, and in a language that the calibration lacks. The choice is the
candidate with the lowest Cllr on the calibration's own trials, among those under which few of these
corpora's impostors reach a large ratio.
"""

from collections import defaultdict
from itertools import product

import numpy as np

from voxfuse.evaluation.metrics import cllr, eer
from voxfuse.matchers.base import Pairs
from voxfuse.system.scorer import condition_terms
from voxfuse.training.domain_shift import calibrator_with_domain_shift

FILES = {"indonesian-digits": 40, "amharic-emotions": 25, "polish-emotions": 120}
"""How many are drawn of each speaker."""
SAME_TEXT = ("amharic-emotions",)
"""The corpora with enough impostors who say one sentence in one emotion."""
MOST_SPEAKERS = 70
LEAST_JOINED = 5
MOST_TRIALS = 24_000
"""Of each class in a list."""
CANDIDATES = {
    "unfamiliar_share": (0.3, 0.4),
    "setup_rise": (0.1, 0.15, 0.2, 0.25),
    "style_rise": (0.75, 1.0, 1.25, 1.5),
}
MOST_IMPOSTORS = {1: 0.05, 2: 0.005}
"""By the log10 LR that they reach."""


def recordings(name, corpus, extractor):
    """Return (entry, voiceprint) pairs: single files, and each speaker's in two long passages."""
    by_speaker, halves = defaultdict(list), defaultdict(list)
    for row in np.random.default_rng(0).permutation(len(corpus)):
        by_speaker[corpus[row].speaker].append(corpus[row])
    drawn = (e for own in list(by_speaker.values())[:MOST_SPEAKERS] for e in own[: FILES[name]])
    single = [(e, voice) for e in drawn if (voice := extractor.extract(e.source).voice)]
    for row, (entry, voice) in enumerate(single):
        halves[entry.speaker, row % 2].append((entry, voice))
    joined = [
        (half[0][0], extractor.join([voice for _, voice in half]))
        for half in halves.values()
        if len(half) >= LEAST_JOINED
    ]
    return single, joined


def scored(found, fitted, *shared):
    """Return the cues' scores, the terms and the labels. Impostors share the named labels."""
    entries, voices = zip(*found, strict=True)
    left, right = np.triu_indices(len(entries), 1)
    labels = np.array([[getattr(one, name) for name in ("speaker", *shared)] for one in entries])
    is_target, *alike = (labels[left] == labels[right]).T
    impostors = ~is_target & np.all(alike, axis=0)
    random = np.random.default_rng(0)
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(one))[:MOST_TRIALS] for one in (is_target, impostors)]
    )
    pairs = Pairs(left[rows], right[rows])
    columns = fitted.scorer.score(voices, voices, pairs).columns
    terms = condition_terms(fitted.scorer.matchers, voices, voices, pairs)
    return cue_scores(columns, fitted.recipe), terms, is_target[rows]


def cue_scores(columns, recipe):
    return np.column_stack([columns[recipe.cues[cue]] for cue in recipe.weighted])


def choose_shift(fitted, corpora):
    """Return the recipe with the chosen settings, and print how the corpora fare under them."""
    lists, singles = {}, {}
    for name in FILES:
        singles[name], joined = recordings(name, corpora[name], fitted.extractor)
        lists[name] = scored(singles[name], fitted, "sex", "style")
        lists[f"{name}, joined"] = scored(joined, fitted, "sex")
    for name in SAME_TEXT:
        lists[f"{name}, one text"] = scored(singles[name], fitted, "sex", "style", "text")
    held_out, cues, safe = fitted.held_out, fitted.recipe.weighted, []
    scores = cue_scores(held_out.table.columns, fitted.recipe)
    for values in product(*CANDIDATES.values()):
        shift = dict(zip(CANDIDATES, values, strict=True))
        training = fitted.recipe.training.model_copy(update=shift)
        recipe = fitted.recipe.model_copy(update={"training": training})
        rows = np.arange(0, len(scores), 2)
        ratios = calibrator_with_domain_shift(held_out, recipe, cues, scores, rows).log10_lr
        results = {name: (ratios(*trials), labels) for name, (*trials, labels) in lists.items()}
        if all(
            np.mean(log10_lr[~is_target] >= least) <= most
            for log10_lr, is_target in results.values()
            for least, most in MOST_IMPOSTORS.items()
        ):
            cost = cllr(ratios(scores, held_out.terms), held_out.table.is_target)
            safe.append((cost, shift, recipe, results))
    _, shift, recipe, results = min(safe, key=lambda candidate: candidate[0])
    print(
        f"Domain shift: {shift}\n\n| Corpus | EER % | Cllr | Impostors ≥10, % |\n|---|---|---|---|"
    )
    for name, (log10_lr, is_target) in results.items():
        rates = 100 * eer(log10_lr, is_target), 100 * np.mean(log10_lr[~is_target] >= 1)
        print(f"| {name} | {rates[0]:.1f} | {cllr(log10_lr, is_target):.2f} | {rates[1]:.1f} |")
    return recipe
