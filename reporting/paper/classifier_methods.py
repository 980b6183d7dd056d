"""The methods paragraph of a classifier. It reads only what runs store, never the corpus as it is now."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from earmark.core.evaluation.confidence_intervals import Estimate, is_single_cluster
from earmark.core.evaluation.metrics import compute_acceptance_metrics
from earmark.core.inference.recipe import format_recipe_title
from earmark.core.text import format_count
from earmark.core.training.ranking import ComparisonGroup
from earmark.core.training.run import Run
from earmark.reporting.paper.components import describe_recipe, get_component_kind
from earmark.reporting.paper.markdown import escape_markup, join_phrases

_MAX_LISTED_COUNT = 12
_NOUN_BY_LEVEL = frozendict(group="group", recording="source recording", copy="duplicated sound")


def format_estimate(estimate: Estimate) -> str:
    """Return a rate with its interval, as a paper states it."""
    if np.isnan(estimate.value):
        return "undefined"
    return f"{estimate.value:.1%} (95% CI {100 * estimate.low:.1f}–{estimate.high:.1%})"


def describe_classes(labels: list[str]) -> str:
    """Return the number of classes, with their names if they are few."""
    text = "1 class" if len(labels) == 1 else f"{len(labels):,} classes"
    if len(labels) > _MAX_LISTED_COUNT:
        return text
    return f"{text} ({join_phrases([f'“{escape_markup(label)}”' for label in labels])})"


def _describe_data(run: Run) -> Iterator[str]:
    targets, counts = np.unique(run.clip_arrays["truth"], return_counts=True)
    classes_text = describe_classes([run.labels[target] for target in targets])
    range_text = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
    yield f"The data were {counts.sum():,} labelled audio clips in {classes_text}, with {range_text} per class."
    if run.synthetic:
        yield "They included synthetic demonstration sounds."
    if run.excluded_labels:
        yield f"Classes with too few clips were excluded ({len(run.excluded_labels):,})."
    if run.unconfirmed_count:
        yield f"Of the training labels, {run.unconfirmed_count:,} came from a model, without confirmation."


def _count_validation_clips(run: Run) -> int:
    training_ids = run.clip_arrays["id"][run.clip_arrays["learnt"]]
    return len(np.setdiff1d(run.final_held_out.clip_ids, training_ids))


def _describe_split(run: Run) -> str:
    is_imported = run.split_name.startswith("imported")
    if not run.uses_folds:
        subsets = [f"{run.clip_arrays['learnt'].sum():,} training"]
        if validation_count := _count_validation_clips(run):
            subsets.append(f"{validation_count:,} validation")
        subsets.append(format_count(run.test.clip_count, "test clip"))
        manner = "as supplied with the data" if is_imported else "once"
        return f"They were split {manner} into {join_phrases(subsets)}."
    repeat_count = run.test.repeat_count
    fold_count = len(np.unique(run.test.fold_ids)) // repeat_count
    scheme = f"{fold_count}-fold cross-validation"
    if run.split_name.startswith("leave one group out"):
        scheme = f"leave-one-group-out cross-validation ({fold_count} folds)"
    elif is_imported:
        scheme += " on the folds supplied with the data"
    if repeat_count > 1:
        scheme += f", repeated {repeat_count} times"
    return (
        f"Performance was estimated by {scheme}, pooling the predictions for {run.test.clip_count:,} test clips. "
        "Everything was fitted anew in each fold; the settings given here are those of the final model, fitted "
        "to all clips."
    )


def _describe_overlap(run: Run) -> Iterator[str]:
    counts = run.overlap_counts
    shared = [format_count(count, _NOUN_BY_LEVEL[level]) for level, count in counts.items() if count]
    if shared:
        yield f"Training and test clips shared {join_phrases(shared)}, so the scores may be optimistic."
    else:
        nouns = ["group (speaker or source)"] if run.has_groups else []
        nouns += [_NOUN_BY_LEVEL["recording"], _NOUN_BY_LEVEL["copy"]]
        yield f"No {join_phrases(nouns, 'or')} was shared between training and test clips."
    if run.ungrouped_count:
        yield (
            f"The speaker or source of {format_count(run.ungrouped_count, 'test clip')} was not recorded, and "
            "may also occur in training."
        )
    for confounder in run.confounders or ():
        target = "the class" if confounder.label is None else f"the class “{escape_markup(confounder.label)}”"
        yield (
            f"A clip's {confounder.name} alone predicted {target} with a balanced accuracy of "
            f"{confounder.balanced_accuracy:.0%} (chance {confounder.chance:.0%}), a possible confounder."
        )


def _describe_training_noise(run: Run) -> Iterator[str]:
    if noise := run.training_noise:
        source = "a noise recording" if noise["source"] == "file" else "background training clips"
        ratios = join_phrases([f"{snr_db:g}" for snr_db in noise["snr_db"]], "or")
        yield f"Training also used copies of the training clips mixed with {source} at an SNR of {ratios} dB."


def _describe_held_out_clips(run: Run) -> str:
    if _count_validation_clips(run):
        return "on the validation clips"
    if get_component_kind(run.recipe_json["classifier"]) == "vgg16 dense":
        return "on a part of the training clips that was withheld from fitting"
    return "in cross-validation within the training clips"


def _describe_search(run: Run) -> Iterator[str]:
    titles = [
        escape_markup(format_recipe_title(trial["method"], trial["overrides"])) for trial in run.search_trials
    ]
    titles_text = f" ({join_phrases(titles)})" if 0 < len(titles) <= _MAX_LISTED_COUNT else ""
    yield (
        f"This configuration was selected from {run.candidate_count:,} candidates{titles_text} by balanced accuracy "
        f"{_describe_held_out_clips(run)}."
    )
    if not run.fold_methods:
        yield "Of these, only the selected one was evaluated on the test clips."
        return
    choices = [
        f"{escape_markup(name)} in {format_count(count, 'fold')}"
        for name, count in Counter(run.fold_methods).most_common()
    ]
    yield (
        "The selection was repeated within the training clips of each outer fold (nested cross-validation; Varma "
        f"and Simon, 2006) and chose {join_phrases(choices)}, so the scores estimate the whole procedure."
    )


def _describe_selection(run: Run, peers: ComparisonGroup) -> Iterator[str]:
    if run.candidate_count > 1:
        yield from _describe_search(run)
    if len(peers.runs) == 1:
        if run.candidate_count == 1:
            yield "No other stored run was ranked against it."
        return
    rank = 1 + [peer.id for peer in peers.runs].index(run.id)
    total_text = ""
    if peers.candidate_count > len(peers.runs):
        total_text = f" ({peers.candidate_count:,} candidates, counting those of searches)"
    yield (
        f"Of {len(peers.runs):,} runs evaluated on these test clips{total_text}, this one had rank {rank} by "
        f"balanced accuracy {_describe_held_out_clips(run)}."
    )
    if not run.uses_folds:
        yield "The test scores played no part in that ranking."
    elif rank == 1 and peers.nested_score:
        yield (
            "Since that ranking used all clips, the choice among the runs was also repeated within each fold "
            f"(nested cross-validation; Varma and Simon, 2006), which gave a test {run.score_name} of "
            f"{format_estimate(peers.nested_score)}; the scores below do not allow for the choice."
        )
    else:
        yield "That ranking used all clips, so the score of a run chosen by it is optimistic."


def _describe_results(run: Run) -> Iterator[str]:
    yield (
        f"Test accuracy was {format_estimate(run.accuracy)}, balanced accuracy "
        f"{format_estimate(run.balanced_accuracy)} and macro F1 {format_estimate(run.macro_f1)}."
    )
    yield (
        "Confidence intervals follow Korn and Graubard (1998), with a jackknife over clusters of clips that share "
        f"a group, a recording or a sound ({format_count(run.test.cluster_count, 'cluster')} among the test clips)."
    )
    if is_single_cluster(run.test.cluster_ids):
        yield "One cluster held most of the test clips, so the intervals are approximate."
    if not len(run.final_held_out):
        yield "No training clip could be held out, so confidences were not calibrated."
        return
    metrics = compute_acceptance_metrics(run.test, run.compute_acceptance_mask())
    outcome = "no test prediction was accepted"
    if metrics.coverage.value:
        outcome = (
            f"{metrics.coverage.value:.1%} of the test predictions were accepted, with an error rate of "
            f"{format_estimate(metrics.error)}"
        )
    thresholds = "a confidence threshold for each class" if run.per_label else "a confidence threshold"
    yield (
        f"Confidences were calibrated by temperature scaling (Guo et al., 2017) {_describe_held_out_clips(run)}, "
        f"where {thresholds} was also chosen for a target error of {100 * run.target_error:g}%; with it and the "
        f"rejection of out-of-distribution clips, {outcome}."
    )
    if run.uses_folds and metrics.coverage.value:
        yield "That threshold was chosen on all clips, so this error rate may be slightly optimistic."


def describe_classifier_run(run: Run, peers: ComparisonGroup) -> list[str]:
    """Return the sentences in Markdown.

    Args:
        peers: All stored runs that are ranked against `run`, including itself.
    """
    return [
        *_describe_data(run),
        _describe_split(run),
        *_describe_overlap(run),
        f"The method was Earmark's {escape_markup(format_recipe_title(run.method, run.overrides))}.",
        *describe_recipe(run.recipe_json, run.input_description["band"]),
        *_describe_training_noise(run),
        *_describe_selection(run, peers),
        *_describe_results(run),
    ]
