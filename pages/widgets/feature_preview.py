"""A preview of a recipe's features on a few training clips."""

import random
from collections import defaultdict

import streamlit as st

from earmark.core.clip import Clip
from earmark.core.components.dependencies import list_missing_downloads
from earmark.core.evaluation.trainable_labels import select_trainable_clips
from earmark.core.inference.recipe import Recipe
from earmark.data.corpus import CorpusStore
from earmark.data.splits import get_current_split
from earmark.pages.cache import cache_page_value
from earmark.pages.session import get_corpus, get_widget_key, reset_widget
from earmark.pages.widgets.display import render_chart, render_label_chip
from earmark.pages.widgets.downloads import render_download_button
from earmark.pages.widgets.messages import escape_markdown
from earmark.reporting.figures.audio import plot_features
from earmark.services.exporting import write_features_tsv

_EXAMPLES_PER_ROW = 3
_MAX_EXAMPLE_DURATION_S = 30
_EXAMPLES_WIDGET = "examples"


def render_feature_preview(recipe: Recipe) -> None:
    """Render the input description and feature plots of `recipe`, and a download of all features."""
    corpus = get_corpus()
    if list_missing_downloads([recipe.extractor]):
        st.caption("The pictures appear once the weights are here.")
        return
    resolved_recipe = _resolve_recipe(corpus, recipe)
    descriptions = resolved_recipe.describe_input()
    st.markdown(
        " ".join(f"**{name.capitalize()}:** {escape_markdown(text)}." for name, text in descriptions.items())
    )
    same_label_clips, other_label_clips = _sample_examples(_list_training_clips(corpus))
    _render_example_row("Clips of one label should look alike", same_label_clips, resolved_recipe)
    _render_example_row("Clips of other labels should look different", other_label_clips, resolved_recipe)
    st.button("Other clips", on_click=reset_widget, args=(_EXAMPLES_WIDGET,), icon=":material/shuffle:")
    render_download_button(
        "Save all features as TSV",
        "features",
        f"{recipe.name}.tsv",
        lambda file, job: write_features_tsv(corpus, resolved_recipe, file, job),
        parameters=resolved_recipe,
        icon=":material/download:",
    )


@cache_page_value
def _list_training_clips(corpus: CorpusStore) -> list[Clip]:
    """Exclude the test clips of a hold-out split, which must not influence the choice of settings."""
    split = get_current_split(corpus)
    clips = select_trainable_clips(corpus.list_labeled_clips())
    if not split or split.uses_folds:
        return clips
    return [clip for clip in clips if not split.is_tested(clip)] or clips


@cache_page_value
def _resolve_recipe(corpus: CorpusStore, recipe: Recipe) -> Recipe:
    return recipe.resolve_auto_settings(_list_training_clips(corpus))


def _sample_examples(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Return a few clips of one label, and one clip each of a few other labels."""
    clips_by_label = defaultdict(list)
    for clip in clips:
        clips_by_label[clip.label].append(clip)
    # The seed changes only when the user asks for other clips.
    rng = random.Random(get_widget_key(_EXAMPLES_WIDGET))
    label_count = min(1 + _EXAMPLES_PER_ROW, len(clips_by_label))
    first_class, *other_classes = rng.sample(list(clips_by_label.values()), label_count)
    same_label_clips = rng.sample(first_class, min(_EXAMPLES_PER_ROW, len(first_class)))
    return same_label_clips, [rng.choice(class_clips) for class_clips in other_classes]


def _render_example_row(caption: str, clips: list[Clip], recipe: Recipe) -> None:
    st.caption(caption)
    for column, clip in zip(st.columns(_EXAMPLES_PER_ROW), clips, strict=False):
        waveform = get_corpus().load_waveform(clip, _MAX_EXAMPLE_DURATION_S)
        first_window = recipe.preparation.prepare_windows(waveform)[0]
        feature_plot = recipe.extractor.compute_feature_plot(first_window, recipe.preparation.rate_hz)
        with column:
            render_label_chip(clip.label)
            render_chart(plot_features(feature_plot), f"features of clip {clip.id}")
