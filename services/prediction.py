"""Loading of model files, and classification of short audio files."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np

from earmark.core.arguments import convert_to_path, translate_os_errors
from earmark.core.audio.decoding import AUDIO_SUFFIXES, SILENCE_REASON, decode_audio
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import LONG_SOUND_MIN_S
from earmark.core.components.dependencies import ensure_dependencies
from earmark.core.errors import DecodeError, EarmarkError, InputError
from earmark.core.inference.clip_prediction import predict_waveforms
from earmark.core.inference.model import (
    MODEL_SUFFIX,
    Answer,
    AnyModel,
    Model,
    deserialize_model,
    is_onnx_path,
)
from earmark.core.parallel import parallel_map
from earmark.core.progress import NULL_CALLBACK, ProgressCallback

_MAX_MODEL_BYTES = 2 << 30
_SHORT_SOUND_BATCH_SIZE = 64
_LONG_SOUND_BATCH_SIZE = 8
CPU_S_PER_BATCH = 0.1


def load_model_file(
    path: str | Path, weights_directory: Path | None = None, callback: ProgressCallback = NULL_CALLBACK
) -> AnyModel:
    """Read a model file, and fetch the pretrained weights that it requires."""
    model_path = convert_to_path(path, "path")
    if is_onnx_path(model_path):
        raise EarmarkError(
            f"{path} names an ONNX graph, which runs in an ONNX runtime and not in Earmark. Save a model file with "
            f"`earmark model RUN OUT{MODEL_SUFFIX}`."
        )
    if not model_path.is_file() or model_path.stat().st_size > _MAX_MODEL_BYTES:
        raise EarmarkError(f"{path} is not a model file. Save one with `earmark model RUN OUT`.")
    with translate_os_errors(model_path):
        data = model_path.read_bytes()
    try:
        model = deserialize_model(data)
    except InputError as error:
        raise InputError(error.reason, path) from None
    except EarmarkError as error:
        raise EarmarkError(f"{path}: {error}") from None
    return prepare_model(model, weights_directory, callback)


def prepare_model(model: AnyModel, weights_directory: Path | None, callback: ProgressCallback) -> AnyModel:
    """Return `model` with its pretrained weights in `weights_directory`, or downloaded if that is None."""
    model = model.with_weights_directory(weights_directory)
    if isinstance(model, Model):
        ensure_dependencies((model.recipe.extractor, model.recipe.classifier), callback)
    return model


def _is_audio_file(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES and not path.name.startswith(".")


def list_audio_files(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` in order, with each directory replaced by its audio files, recursively and sorted."""
    files: list[Path] = []
    for path in paths:
        files += sorted(filter(_is_audio_file, path.rglob("*"))) if path.is_dir() else [path]
    if not files:
        raise EarmarkError(f"There are no sound files in {', '.join(map(str, paths))}.")
    return files


def describe_read_error(error: DecodeError | OSError) -> str:
    """Return the cause of a failed read as a lower-case clause."""
    return error.reason if isinstance(error, DecodeError) else f"it can't be read ({error.strerror})"


def decode_nonsilent_audio(source: Path | bytes) -> Waveform:
    """Decode a whole file. Raise `DecodeError` if it is unreadable, undecodable or constant."""
    path = source if isinstance(source, Path) else None
    try:
        waveform = decode_audio(source)
    except (DecodeError, OSError) as error:
        raise DecodeError(describe_read_error(error), path) from None
    if not np.ptp(waveform.samples) > 0:
        raise DecodeError(SILENCE_REASON, path)
    return waveform


def get_batch_size(model: AnyModel) -> int:
    """Return the number of clips to classify in one task, which takes about `CPU_S_PER_BATCH`."""
    is_short = isinstance(model, Model) and model.typical_duration_s < LONG_SOUND_MIN_S
    return _SHORT_SOUND_BATCH_SIZE if is_short else _LONG_SOUND_BATCH_SIZE


def classify_batch(model: AnyModel, sources: Sequence[Path | bytes]) -> list[Answer | DecodeError]:
    """Return each file's prediction or the error that makes it unusable, computed on the calling thread."""
    waveforms = []
    errors_by_index = {}
    for index, source in enumerate(sources):
        try:
            waveforms.append(decode_nonsilent_audio(source))
        except DecodeError as error:
            # A new instance, since the traceback would keep this batch's waveforms in memory.
            errors_by_index[index] = DecodeError(error.reason, error.path)
    predictions = iter(predict_waveforms(model, waveforms))
    return [errors_by_index.get(index) or next(predictions) for index in range(len(sources))]


def classify_files(
    model: AnyModel, files: Sequence[Path | bytes], callback: ProgressCallback = NULL_CALLBACK
) -> Iterator[Answer | DecodeError]:
    """Yield, in order, each file's prediction or the error that makes the file unusable."""
    batch_size = get_batch_size(model)
    tasks = ((model, batch) for batch in batched(files, batch_size, strict=False))
    batch_results = parallel_map(
        classify_batch, tasks, estimated_cpu_s=CPU_S_PER_BATCH * len(files) / batch_size
    )
    for batch_index, results in enumerate(batch_results):
        callback.report_progress("Classifying", batch_index * batch_size, len(files))
        yield from results
