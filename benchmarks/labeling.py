"""Segmentation, detection of label errors, and the suggested labeling order."""

import numpy as np
from common import get_task_corpora, print_header, print_row, run_sections
from helpers.factories import make_recording
from tasks import CORPORA

from earmark.core.audio.decoding import decode_audio
from earmark.core.components.training_data import FitContext, iterate_variant_means
from earmark.core.dsp.segmentation import segment_recording
from earmark.core.evaluation.splitting import Fold
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import Model
from earmark.core.training.active_learning import (
    compute_labeling_order,
    compute_reorder_interval,
    reduce_dimensions,
)
from earmark.core.training.cross_validation import predict_clips
from earmark.core.training.dataset import EMPTY_INDICES, prepare_fold_data
from earmark.core.training.fitting import fit_model
from earmark.data.edits import set_labels
from earmark.services.labeling import find_suspect_labels
from earmark.services.training import load_dataset


def measure_segmentation() -> None:
    digits = sorted((CORPORA / "fsdd").glob("*.wav"))
    commands = sorted((CORPORA / "speech-commands").glob("*/*.flac"))
    by_speaker = [
        [path for path in digits if f"_{name}_" in path.name]
        for name in sorted({path.name.split("_")[1] for path in digits})
    ]
    print_header("Takes of 30 words", "Words", "Exactly one clip", "Extra clips")
    for title, path_pools, levelled in (
        ("Digits, one speaker a take, as recorded", by_speaker, False),
        ("Digits, mixed speakers, at one level", [digits], True),
        ("Commands, mixed speakers, at one level", [commands], True),
        ("Commands, mixed speakers, as recorded", [commands], False),
        ("Digits, mixed speakers, as recorded", [digits], False),
    ):
        exact_count = extra_count = 0
        for seed in range(30):
            paths = np.random.default_rng(seed).choice(path_pools[seed % len(path_pools)], 30, replace=False)
            recording, intervals = make_recording(list(map(decode_audio, paths)), seed, levelled=levelled)
            segments = segment_recording([recording])
            overlaps = np.array(
                [
                    [min(end, segment.end) - max(start, segment.start) > 0.08 for segment in segments]
                    for start, end in intervals
                ]
            )
            exact_count += sum(hits.sum() == 1 and overlaps[:, hits].sum() == 1 for hits in overlaps)
            extra_count += max(0, len(segments) - overlaps.any(axis=1).sum())
        print_row(title, 900, f"{exact_count / 900:.1%}", f"{extra_count / 900:.1%}")


def measure_suspect_labels() -> None:
    corpus = get_task_corpora("commands")[0]
    rng = np.random.default_rng(0)
    clips = [
        corpus.list_clips()[index]
        for index in rng.choice(len(corpus.list_clips()), len(corpus.list_clips()) // 20, replace=False)
    ]
    set_labels(
        corpus,
        {
            clip.id: rng.choice([name for name in corpus.list_labels() if name != clip.label])
            for clip in clips
        },
    )
    print_header("Method", f"Share of {len(clips)} changed labels among as many top suspects")
    for method in ("quick", "pretrained"):
        top_ids = {
            suspect.clip.id for suspect in find_suspect_labels(corpus, create_recipe(method))[: len(clips)]
        }
        print_row(f"`{method}`", f"{np.mean([clip.id in top_ids for clip in clips]):.1%}")


def measure_labeling_order() -> None:
    """The order is renewed as often as in the app; accuracy is checked every 2 labels, on the official test clips."""
    dataset = load_dataset(get_task_corpora("digits-official")[0])[0]
    pool = dataset.final_fold.train
    test = dataset.final_fold.test
    recipe = create_recipe("quick").resolve_auto_settings(dataset.select_clips(pool))
    rows = dataset.feature_provider.get_features(recipe, dataset.select_clips(pool))
    points = reduce_dimensions(np.concatenate([chunk[:, ::2] for chunk in iterate_variant_means(rows)]))

    def fit_labeled(labeled_indices: np.ndarray) -> Model | None:
        if np.sum(np.bincount(dataset.targets[pool[labeled_indices]]) > 1) < 2:
            return None
        return fit_model(
            prepare_fold_data(dataset, recipe, Fold(pool[labeled_indices], EMPTY_INDICES, EMPTY_INDICES)),
            FitContext(),
        ).model

    def count_required_labels(is_suggested: bool, seed: int) -> int:
        queue = np.random.default_rng(seed).permutation(len(pool))
        next_reorder = 0
        for count in range(len(pool)):
            labeled_indices = queue[:count]
            unlabeled_indices = queue[count:]
            model = fit_labeled(labeled_indices) if count % 2 == 0 or count == next_reorder else None
            if count % 2 == 0 and model and predict_clips(dataset, model, test, 0).is_correct.mean() >= 0.95:
                break
            if is_suggested and count == next_reorder:
                probabilities = (
                    model.predict_from_features([rows[index] for index in unlabeled_indices])[0]
                    if model
                    else None
                )
                unlabeled_indices[:] = unlabeled_indices[
                    compute_labeling_order(points[unlabeled_indices], points[labeled_indices], probabilities)
                ]
                next_reorder += compute_reorder_interval(count)
        return count

    print_header("Order", "Labels to reach 95%, in 12 trials", "Mean")
    for title, is_suggested in (("Random", False), ("Suggested", True)):
        counts = [count_required_labels(is_suggested, seed) for seed in range(12)]
        print_row(title, ", ".join(map(str, counts)), f"{np.mean(counts):.0f}")


run_sections([measure_segmentation, measure_suspect_labels, measure_labeling_order])
