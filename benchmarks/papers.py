"""The papers' own experiments, as near as public sounds allow. Arguments select sections and tasks."""

import sys
import time

import numpy as np
from common import ACCURACY_TASKS, get_task_corpora, make_directory, print_header, print_row, run_sections
from scipy.stats import binomtest
from tasks import CORPORA

from earmark.core.components.training_data import FitContext
from earmark.core.evaluation.splitting import Fold
from earmark.core.inference.methods import create_recipe
from earmark.core.training.dataset import Dataset, prepare_fold_data
from earmark.data.corpus import CorpusStore
from earmark.services.importing import import_paths
from earmark.services.training import load_dataset, train_recipe

# A call, a motor and a mechanical beat, for the thesis's horns and two kinds of telephone bell.
ALARM_LIKE = ("Rooster", "Chainsaw", "Clock tick")


def measure_cellular() -> None:
    corpus = CorpusStore(make_directory())
    directories = [
        directory for directory in (CORPORA / "esc10").iterdir() if directory.name.endswith(ALARM_LIKE)
    ]
    import_paths(corpus, directories, "{label}/{fold}-{group}-{take}")
    print_header("Method", f"Accuracy on {', '.join(ALARM_LIKE)}")
    for name in ("cellular", "quick"):
        print_row(f"`{name}`", train_recipe(corpus, create_recipe(name)).accuracy)


def compare_gan_in_fold(dataset: Dataset, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """Fit without and with generated images. Calibration is omitted, since it needs four more GANs a label.

    Returns:
        Whether each test clip is classified correctly by each fit, (2, n_test), and the numbers of accepted
        and of generated images, (n_labels, 2).
    """
    fold_data = prepare_fold_data(dataset, create_recipe("vgg16-gan"), fold)
    recipe = fold_data.recipe
    augmented_set, artifacts = recipe.augmenter.augment(fold_data.training_set, FitContext())
    test_features = dataset.get_features(recipe, fold.test)
    is_correct = []
    for training_set in (fold_data.training_set, augmented_set):
        state = recipe.classifier.fit(training_set, FitContext())
        scores = recipe.classifier.score_clips(state, test_features)
        is_correct.append(scores.argmax(axis=1) == dataset.targets[fold.test])
    return np.array(is_correct), artifacts["kept"]


def measure_gan() -> None:
    print_header(
        "Task", "Without", "With", "Clips gained, lost", "p", "Images kept", "GANs with none", "CPU s"
    )
    for task in [task for task in sys.argv if task in ACCURACY_TASKS] or ACCURACY_TASKS:
        datasets = [load_dataset(corpus)[0] for corpus in get_task_corpora(task)]
        start_time = time.process_time()
        results = [compare_gan_in_fold(dataset, fold) for dataset in datasets for fold in dataset.folds]
        baseline_correct, augmented_correct = np.hstack([is_correct for is_correct, _ in results])
        accepted_counts, generated_counts = np.vstack([counts for _, counts in results]).T
        gained_count = np.sum(augmented_correct & ~baseline_correct)
        lost_count = np.sum(baseline_correct & ~augmented_correct)
        print_row(
            task,
            f"{100 * baseline_correct.mean():.1f}",
            f"{100 * augmented_correct.mean():.1f}",
            f"{gained_count}, {lost_count}",
            f"{binomtest(gained_count, max(1, gained_count + lost_count)).pvalue:.2f}",
            f"{accepted_counts.sum():,} of {generated_counts.sum():,}",
            f"{np.sum(accepted_counts == 0)} of {len(accepted_counts)}",
            f"{time.process_time() - start_time:.0f}",
        )


run_sections([measure_cellular, measure_gan])
