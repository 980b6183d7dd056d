"""The public `Corpus` facade and `load_model`: argument validation around the services. See docs/api.md."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from earmark.core.arguments import convert_to_path, require_type, translate_os_errors
from earmark.core.audio.encoding import encode_float_wav
from earmark.core.audio.loading import load_waveform
from earmark.core.clip import Clip
from earmark.core.defaults import DEFAULT_METHOD, DEFAULT_TARGET_ERROR, DEFAULT_TEST_FRACTION
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.files import write_atomically
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import AnyModel, BaseModel
from earmark.core.inference.recipe import Recipe
from earmark.core.text import normalize_label
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.core.training.task import Task
from earmark.data.cache.features import compute_feature_matrix
from earmark.data.corpus import CorpusStore, get_default_directory
from earmark.data.edits import set_labels
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.importing.importer import ImportResult
from earmark.data.importing.reanalysis import link_pending_duplicates
from earmark.data.labels import set_positive_label
from earmark.data.runs import load_saved_model
from earmark.reporting.records import build_comparison_records
from earmark.services.importing import import_paths, import_recordings
from earmark.services.prediction import load_model_file
from earmark.services.splitting import create_split
from earmark.services.tasks import create_components, train_task
lazy from earmark.core.evaluation.noise import NoiseConfig, parse_noise_config
lazy from earmark.reporting.agreement import build_agreement_record
lazy from earmark.reporting.evaluation_records import build_evaluation_record, build_run_noise_record
lazy from earmark.reporting.personal_data import PersonalDataOptions
lazy from earmark.reporting.report_file import build_report_file
lazy from earmark.reporting.score_summaries import attach_score_summaries
lazy from earmark.services.agreement import measure_agreement
lazy from earmark.services.evaluation import evaluate_model
lazy from earmark.services.noise_testing import evaluate_runs_in_noise

_MAX_ITEMS_IN_MESSAGE = 8


def load_model(path: str | Path) -> AnyModel:
    """Read a model file that `earmark model` or `Model.save` wrote."""
    return load_model_file(path, _read_weights_directory())


class Corpus:
    """A corpus directory, which is created if it does not exist.

    Args:
        folder: The directory. The default is EARMARK_CORPUS or, without it, the corpus that the app opens.
    """

    def __init__(self, folder: str | Path | None = None) -> None:
        if folder in (None, ""):
            directory = _read_path_variable("EARMARK_CORPUS") or get_default_directory()
        else:
            directory = convert_to_path(folder, "folder")
        self._store = CorpusStore(directory)

    def add(
        self,
        *sources: str | Path,
        pattern: str | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        partial: bool = False,
    ) -> ImportResult:
        """Import files, directories and zips, as `earmark import` does. Unusable files are listed as skipped.

        Args:
            pattern: Reads fields from paths, as in "{label}_{group}_{take}".
            columns: The table heading of each role, such as {"label": "species"}.
            encoding: The text encoding of tables and annotation files, such as "gbk". None detects it.
            partial: The annotations omit some events, so unannotated audio is not a negative example.

        Raises:
            EarmarkError: If a source does not exist, or if no source holds usable audio.
        """
        paths = _validate_sources(sources, pattern, columns, encoding, partial)
        result = import_paths(self._store, paths, pattern, columns, encoding=encoding, is_partial=partial)
        _require_usable_source(result, paths)
        return result

    def add_clip(
        self,
        audio: str | Path | np.ndarray,
        rate_hz: int | None = None,
        *,
        label: str | None = None,
        group: str | None = None,
        name: str = "clip.wav",
    ) -> None:
        """Import one clip.

        Args:
            audio: The path of an audio file, or an array of float or integer PCM samples.
            rate_hz: The sample rate of an array.
            name: The clip name of an array. A file keeps its own name.
        """
        require_type(name, str, "name", "a string")
        if isinstance(audio, np.ndarray):
            data = encode_float_wav(load_waveform(audio, rate_hz))
        else:
            path = convert_to_path(audio, "audio, unless a NumPy array,")
            name = path.name
            with translate_os_errors(path):
                data = path.read_bytes()
        spec = ClipSpec(label=normalize_label(label), group=normalize_label(group))
        result = import_recordings(self._store, [(name, data, [spec])], defers_linking=True)
        _require_usable_source(result, [name])

    def clips(self) -> list[Clip]:
        """Return all clips, sorted by ID."""
        link_pending_duplicates(self._store)
        return list(self._store.list_clips())

    def set_labels(self, labels: Mapping[int, str | None]) -> None:
        """Set labels by clip ID, as one undoable edit. None clears a label."""
        require_type(labels, Mapping, "labels", "a mapping from clip id to label")
        clips_by_id = self._store.get_clips_by_id()
        if unknown_ids := [clip_id for clip_id in labels if clip_id not in clips_by_id]:
            raise EarmarkError(
                f"The keys of labels must be ids from clips(); got {unknown_ids[:_MAX_ITEMS_IN_MESSAGE]}. "
                "No label was changed."
            )
        set_labels(self._store, labels)

    def agreement(self) -> dict[str, Any]:
        """Return the record that `earmark agreement --json` prints."""
        return build_agreement_record(measure_agreement(self._store))

    def split(
        self,
        test: float = DEFAULT_TEST_FRACTION,
        *,
        validation: float = 0.0,
        folds: int = 0,
        leave_group_out: bool = False,
        seed: int = 0,
    ) -> dict[str, int]:
        """Create the current split, and return the number of clips in each subset or fold.

        Args:
            test: Fraction of the clips to test on.
            validation: Fraction of the clips to calibrate on.
            folds: Number of cross-validation folds; 0 for a single hold-out split.
            leave_group_out: Use one fold for each group.
        """
        require_type(test, Real, "test", "a fraction")
        require_type(validation, Real, "validation", "a fraction")
        require_type(folds, Integral, "folds", "an integer")
        require_type(seed, Integral, "seed", "an integer")
        config = SplitConfig(
            test_fraction=float(test),
            validation_fraction=float(validation),
            fold_count=int(folds),
            leave_group_out=bool(leave_group_out),
            seed=int(seed),
        )
        return create_split(self._store, config).count_subsets(self._store.list_labeled_clips())

    def train(
        self,
        method: str = DEFAULT_METHOD,
        settings: Mapping[str, Any] | None = None,
        *,
        target_error: float = DEFAULT_TARGET_ERROR,
        seed: int = 0,
        positive_label: str | None = None,
        task: str = Task.AUTO,
        noise: str | Path | None = None,
        snr: float | Sequence[float] | None = None,
    ) -> Run | DetectorRun:
        """Train and test on the current split, and store and return the run.

        It is a `DetectorRun` if no classifier was trained. Otherwise any detector's is its `detector_run`.

        Args:
            settings: Overrides of the method's settings and components, as for `--set`.
            target_error: Maximum error rate among accepted predictions, in (0, 1).
            positive_label: The label to detect, which is stored with the corpus. None keeps the stored one.
            task: "classification", "detection", or "auto": a classifier and, on annotated recordings, a detector.
            noise: An audio file to mix into copies of the classifier's training clips.
            snr: The signal-to-noise ratios of those copies, in dB; by default 20, 10 and 0. Without `noise`,
                the noise is the training clips that are labelled "background".
        """
        _validate_method(method, settings)
        if task not in list(Task):
            raise EarmarkError(f"task must be one of {', '.join(Task)}; got {task!r}.")
        recipe, detector = create_components(Task(task), method, settings or {}, _read_weights_directory())
        require_type(target_error, Real, "target_error", "a fraction")
        require_type(seed, Integral, "seed", "an integer")
        noise_config = _parse_noise_arguments(noise, snr)
        if positive_label is not None:
            set_positive_label(self._store, positive_label)
        return train_task(
            self._store,
            recipe,
            detector,
            task=Task(task),
            seed=int(seed),
            target_error=float(target_error),
            noise=noise_config,
        )

    def compare(self, *runs: Run | DetectorRun | int) -> list[dict[str, Any]]:
        """Return the records that `earmark compare --json` prints, best first; by default, for all runs."""
        return build_comparison_records(self._store, [_get_run_id(run) for run in runs])

    def report(
        self,
        path: str | Path,
        runs: Sequence[Run | DetectorRun | int] = (),
        *,
        examples: bool = False,
        file_names: bool = False,
        group_names: bool = False,
        per_person: bool = False,
        target_error: float | None = None,
    ) -> Path:
        """Write the .html or .zip file that `earmark report` writes, and return its path; by default, for all runs.

        The four flags add personal data: playable clips, file names, group names and scores for each group.
        """
        output_path = convert_to_path(path, "path")
        require_type(runs, list | tuple, "runs", "a list of runs or their ids")
        require_type(target_error, Real | None, "target_error", "a fraction or None")
        flags = {
            "examples": examples,
            "file_names": file_names,
            "group_names": group_names,
            "per_person": per_person,
        }
        for name, value in flags.items():
            require_type(value, bool, name, "True or False")
        target = None if target_error is None else (float(target_error), None)
        run_ids = [_get_run_id(run) for run in runs]
        data = build_report_file(
            self._store, output_path.suffix, run_ids, PersonalDataOptions(**flags), target
        )
        with translate_os_errors(output_path), write_atomically(output_path) as file:
            file.write(data)
        return output_path

    def model(
        self,
        run: Run | DetectorRun | int,
        *,
        target_error: float | None = None,
        false_alarms_per_hour: float | None = None,
        recall: float | None = None,
    ) -> AnyModel:
        """Return the model of `run`, with its thresholds selected again for the targets that are given.

        Args:
            target_error: The classifier's maximum error rate among accepted predictions.
            false_alarms_per_hour: The detector's maximum rate on held-out training audio. It excludes `recall`.
            recall: The fraction of the held-out training events that the detector must find.
        """
        require_type(target_error, Real | None, "target_error", "a fraction or None")
        require_type(false_alarms_per_hour, Real | None, "false_alarms_per_hour", "a number or None")
        require_type(recall, Real | None, "recall", "a fraction or None")
        model = load_saved_model(self._store, _get_run_id(run), target_error)
        model = model.with_operating_point(false_alarms_per_hour=false_alarms_per_hour, recall=recall)
        model = attach_score_summaries(self._store, _get_run_id(run), model)
        return model.with_weights_directory(_read_weights_directory())

    def evaluate(
        self,
        model: AnyModel | Run | DetectorRun | int,
        *sources: str | Path,
        pattern: str | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        partial: bool = False,
        noise: str | Path | None = None,
        snr: float | Sequence[float] | None = None,
        seed: int = 0,
    ) -> dict[str, Any]:
        """Return the record that `earmark evaluate --json` prints. The sources are read as by `add`, and not added.

        Args:
            model: A model, a run or its ID. Without sources, a run is tested in noise on its own test audio.
            noise: An audio file to mix in; the scores in noise are under the key "noise".
            snr: Signal-to-noise ratios in dB; by default 20, 10 and 0. Without `noise`, the noise is the
                corpus's "background" clips.
            seed: Determines the excerpt of noise that each clip gets.
        """
        require_type(model, BaseModel | Run | DetectorRun | Integral, "model", "a model, a run or a run's id")
        require_type(seed, Integral, "seed", "an integer")
        paths = _validate_sources(sources, pattern, columns, encoding, partial)
        noise_config = _parse_noise_arguments(noise, snr)
        if not isinstance(model, BaseModel):
            run_id = _get_run_id(model)
            if noise_config and not paths:
                (test,) = evaluate_runs_in_noise(
                    self._store,
                    [run_id],
                    noise_config,
                    seed=int(seed),
                    weights_directory=_read_weights_directory(),
                )
                return build_run_noise_record(self._store, run_id, test)
            model = self.model(run_id)
        evaluation = evaluate_model(
            model,
            paths,
            self._store.directory,
            pattern=pattern,
            columns=columns,
            encoding=encoding,
            is_partial=partial,
            noise=noise_config,
            seed=int(seed),
        )
        return build_evaluation_record(evaluation)

    def features(self, method: str = DEFAULT_METHOD, settings: Mapping[str, Any] | None = None) -> np.ndarray:
        """Return the unscaled features, of shape (n_clips, n_features), in the order of `clips()`."""
        return compute_feature_matrix(self._store, _build_recipe(method, settings), self._store.list_clips())


def _validate_sources(
    sources: Sequence[str | Path],
    pattern: str | None,
    columns: Mapping[str, str] | None,
    encoding: str | None,
    partial: bool,
) -> list[Path]:
    """Check the arguments of `Corpus.add`, and return the paths of `sources`."""
    paths = [convert_to_path(source, "Each source") for source in sources]
    require_type(pattern, str | None, "pattern", "a string or None")
    require_type(columns, Mapping | None, "columns", "a mapping from role to heading")
    require_type(encoding, str | None, "encoding", "a string or None")
    require_type(partial, bool, "partial", "True or False")
    for heading in (columns or {}).values():
        require_type(heading, str, "Each heading in columns", "a string")
    for path in paths:
        with translate_os_errors(path):
            path.stat()
    return paths


def _parse_noise_arguments(
    noise: str | Path | None, snr: float | Sequence[float] | None
) -> NoiseConfig | None:
    return parse_noise_config(None if noise is None else convert_to_path(noise, "noise"), snr)


def _require_usable_source(result: ImportResult, sources: Sequence[str | Path]) -> None:
    if not sources or result.has_usable_input:
        return
    reasons = [
        "{file} was not added: {reason}.".format(**item) for item in result.skipped[:_MAX_ITEMS_IN_MESSAGE]
    ]
    raise EarmarkError(" ".join(reasons) or f"There are no sound files in {', '.join(map(str, sources))}.")


def _validate_method(method: str, settings: Mapping[str, Any] | None) -> None:
    require_type(method, str, "method", "the name of a method")
    require_type(settings, Mapping | None, "settings", "a mapping from setting name to value")
    for key in settings or {}:
        require_type(key, str, "Each key of settings", "a string")


def _build_recipe(method: str, settings: Mapping[str, Any] | None) -> Recipe:
    _validate_method(method, settings)
    return create_recipe(method, settings, _read_weights_directory())


def _get_run_id(run: Run | DetectorRun | int) -> int:
    require_type(run, Run | DetectorRun | Integral, "run", "a Run or its id")
    return run.id if isinstance(run, Run | DetectorRun) else int(run)


def _read_path_variable(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value) if value else None


def _read_weights_directory() -> Path | None:
    return _read_path_variable("EARMARK_WEIGHTS")
