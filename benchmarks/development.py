"""Grouped cross-validation on the development sets, by which the defaults of the methods are chosen.

Usage: development.py METHOD [SETTING=VALUE...] [SET...]

Each set is scored in three ways: with all training clips, with a few of each label, and with a fifth of the
labels withheld from training, to stand for unknown sounds. Log loss is steadier than the error rate.
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soundfile
from common import make_directory, print_header, print_row
from development_sets import DEVELOPMENT_SETS, Example
from tasks import write_task

from earmark.core.components.training_data import FitContext
from earmark.core.defaults import DEFAULT_TARGET_ERROR
from earmark.core.evaluation.splitting import Fold, assign_inner_folds
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.recipe import Recipe
from earmark.core.inference.thresholds import select_thresholds
from earmark.core.training.cross_validation import predict_clips
from earmark.core.training.dataset import EMPTY_INDICES, Dataset, prepare_fold_data
from earmark.core.training.fitting import fit_model
from earmark.data.cache.features import FeatureCache
from earmark.data.corpus import CorpusStore
from earmark.services.importing import import_paths

FEW_SHOT_CLIP_COUNT = 4
FEW_SHOT_REPEAT_COUNT = 2
MIN_PROBABILITY = 0.003  # Keeps a few mislabeled clips from dominating the log loss.


class Outcomes(NamedTuple):
    """One entry for each test clip."""

    is_known: np.ndarray
    is_correct: np.ndarray
    is_accepted: np.ndarray
    log_losses: np.ndarray


def import_examples(examples: list[Example]) -> Dataset:
    directory = make_directory()
    rows = []
    for index, example in enumerate(examples):
        path = directory / f"{index}.wav"
        soundfile.write(path, example.samples, example.rate_hz, subtype="FLOAT")
        rows.append(("all", path, {"label": example.label, "group": example.group}))
    corpus = CorpusStore(make_directory())
    import_paths(corpus, write_task(iter(rows), make_directory()))
    return Dataset(clips=corpus.list_labeled_clips(), feature_provider=FeatureCache(corpus))


def list_folds(dataset: Dataset) -> list[Fold]:
    fold_ids = assign_inner_folds(dataset.clips)
    return [
        Fold(np.flatnonzero(fold_ids != fold_id), EMPTY_INDICES, np.flatnonzero(fold_ids == fold_id))
        for fold_id in range(fold_ids.max() + 1)
    ]


def iterate_few_shot_folds(dataset: Dataset) -> Iterator[Fold]:
    rng = np.random.default_rng(0)
    for fold in list_folds(dataset) * FEW_SHOT_REPEAT_COUNT:
        shuffled = rng.permutation(fold.train)
        class_indices = [
            shuffled[dataset.targets[shuffled] == target] for target in range(len(dataset.labels))
        ]
        train = np.concatenate([indices[:FEW_SHOT_CLIP_COUNT] for indices in class_indices])
        yield Fold(np.sort(train), EMPTY_INDICES, fold.test)


def iterate_open_set_folds(dataset: Dataset) -> Iterator[Fold]:
    for index, fold in enumerate(list_folds(dataset)):
        is_withheld = dataset.targets % 5 == index
        yield Fold(fold.train[~is_withheld[fold.train]], EMPTY_INDICES, fold.test)


def evaluate_fold(dataset: Dataset, recipe: Recipe, fold: Fold) -> Outcomes:
    fold_data = prepare_fold_data(dataset, recipe, fold)
    fit = fit_model(fold_data, FitContext())
    held_out_targets = fold_data.held_out_targets[fold_data.is_confirmed]
    thresholds = select_thresholds(fit.probabilities, held_out_targets, fit.familiar, DEFAULT_TARGET_ERROR)
    test = predict_clips(dataset, fit.model, fold.test, 0)
    return Outcomes(
        is_known=np.isin(test.targets, dataset.targets[fold.train]),
        is_correct=test.is_correct,
        is_accepted=test.familiar & (test.confidence >= thresholds.overall),
        log_losses=-np.log(
            np.maximum(test.probabilities[np.arange(len(test)), test.targets], MIN_PROBABILITY)
        ),
    )


def evaluate_folds(dataset: Dataset, recipe: Recipe, folds: list[Fold]) -> Outcomes:
    outcomes = [evaluate_fold(dataset, recipe, fold) for fold in folds]
    return Outcomes(*map(np.concatenate, zip(*outcomes, strict=True)))


def main(method: str, *arguments: str) -> None:
    overrides = dict(argument.split("=") for argument in arguments if "=" in argument)
    set_names = [argument for argument in arguments if "=" not in argument] or list(DEVELOPMENT_SETS)
    print_header(
        "Set",
        "Error",
        "Log loss",
        "Accepted",
        "Few-shot error",
        "Log loss",
        "Known accepted",
        "Unknown rejected",
    )
    for set_name in set_names:
        dataset = import_examples(DEVELOPMENT_SETS[set_name]())
        # One band for all folds, so that features are extracted once.
        recipe = create_recipe(method, overrides).resolve_auto_settings(dataset.clips)
        full = evaluate_folds(dataset, recipe, list_folds(dataset))
        few_shot = evaluate_folds(dataset, recipe, list(iterate_few_shot_folds(dataset)))
        open_set = evaluate_folds(dataset, recipe, list(iterate_open_set_folds(dataset)))
        print_row(
            set_name,
            f"{1 - full.is_correct.mean():.1%}",
            f"{full.log_losses.mean():.3f}",
            f"{full.is_accepted.mean():.1%}",
            f"{1 - few_shot.is_correct.mean():.1%}",
            f"{few_shot.log_losses.mean():.3f}",
            f"{open_set.is_accepted[open_set.is_known].mean():.1%}",
            f"{1 - open_set.is_accepted[~open_set.is_known].mean():.1%}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
