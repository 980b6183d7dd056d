"""Suggestions and suspect labels that stay valid while labels are renamed, merged or removed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from earmark.core.inference.recipe import Recipe
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.data.labels import get_rename_log
from earmark.services.labeling import Suggestion, SuspectLabel, find_suspect_labels, suggest_labels


@dataclass(frozen=True)
class Versioned[Item]:
    """Items whose label names belong to `version` of the rename log."""

    items: Sequence[Item]
    version: Sequence[int]


def compute_suggestions(
    corpus: CorpusStore, recipe: Recipe, callback: ProgressCallback = NULL_CALLBACK
) -> Versioned[Suggestion]:
    """Run `suggest_labels`; read the result with `resolve_suggestions`."""
    version = get_rename_log(corpus).get_version()
    return Versioned(suggest_labels(corpus, recipe, callback), version)


def compute_suspects(
    corpus: CorpusStore, recipe: Recipe, callback: ProgressCallback = NULL_CALLBACK
) -> Versioned[SuspectLabel]:
    """Run `find_suspect_labels`; read the result with `resolve_suspects`."""
    version = get_rename_log(corpus).get_version()
    return Versioned(find_suspect_labels(corpus, recipe, callback), version)


def _map_to_current_names(
    corpus: CorpusStore, names: set[str | None], version: Sequence[int]
) -> dict[str | None, str]:
    """Return the current name of each of `names`, omitting labels that no clip has."""
    rename_log = get_rename_log(corpus)
    used_names = set(corpus.list_labels())
    resolved_names = {name: rename_log.resolve(name, version) for name in names}
    return {old: new for old, new in resolved_names.items() if new is not None and new in used_names}


def resolve_suggestions(corpus: CorpusStore, result: Versioned[Suggestion]) -> list[Suggestion]:
    """Return the suggestions under the current label names; one for a removed label loses its label."""
    old_names = {suggestion.label for suggestion in result.items}
    current_names = _map_to_current_names(corpus, old_names, result.version)
    suggestions = []
    for suggestion in result.items:
        name = current_names.get(suggestion.label)
        if name == suggestion.label:
            suggestions.append(suggestion)
        elif name is None:
            suggestions.append(Suggestion(suggestion.clip))
        else:
            suggestions.append(replace(suggestion, label=name))
    return suggestions


def resolve_suspects(corpus: CorpusStore, result: Versioned[SuspectLabel]) -> list[SuspectLabel]:
    """Return the suspects that are still open, under the current label names.

    A suspect is closed by relabeling or deleting its clip, by merging its label with the
    suggested one, and by removing the suggested one.
    """
    old_names = {name for suspect in result.items for name in (suspect.clip.label, suspect.suggested_label)}
    current_names = _map_to_current_names(corpus, old_names, result.version)
    clips_by_id = corpus.get_clips_by_id()
    suspects = []
    for suspect in result.items:
        clip = clips_by_id.get(suspect.clip.id)
        if clip is None or clip.label is None or clip.label != current_names.get(suspect.clip.label):
            continue
        suggested_label = current_names.get(suspect.suggested_label)
        if suspect.suggested_label is None or suggested_label not in (None, clip.label):
            suspects.append(replace(suspect, clip=clip, suggested_label=suggested_label))
    return suspects
