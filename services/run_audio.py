"""The clips and the noise that stored runs were trained on."""

from collections.abc import Mapping, Sequence

from earmark.core.clip import Clip
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.noise import select_training_backgrounds
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_runs
from earmark.services.noise_sources import TrainingAudio, read_clips_by_id
from earmark.services.training_noise import deserialize_noise_segments
from earmark.services.training_overlap import collect_trained_ids


def list_run_clips(run: Run, clips_by_id: Mapping[int, Clip]) -> list[Clip]:
    """Return the clips of `run`, in the order of `run.clip_arrays`, with the labels that they had."""
    tested_ids = set(run.test.clip_ids.tolist())
    clips = []
    for clip_id, target in zip(
        run.clip_arrays["id"].tolist(), run.clip_arrays["truth"].tolist(), strict=True
    ):
        if clip_id not in clips_by_id:
            raise EarmarkError(f"Clip {clip_id} of run {run.id} is no longer in the corpus. Train again.")
        clip = clips_by_id[clip_id]
        clips.append(
            clip._replace(label=run.labels[target], confirmed=clip.confirmed or clip_id in tested_ids)
        )
    return clips


def collect_training_audio(corpus: CorpusStore, run_ids: Sequence[int]) -> TrainingAudio:
    """Return the audio that the saved model of any of the runs `run_ids` has seen."""
    clips_by_id = read_clips_by_id(corpus)
    trained_ids = sorted(collect_trained_ids(corpus, run_ids) & clips_by_id.keys())
    mixed_clips = []
    mixed_segments = []
    for run in load_runs(corpus, run_ids) if run_ids else ():
        clips = zip(list_run_clips(run, clips_by_id), run.clip_arrays["learnt"], strict=True)
        mixed_clips += select_training_backgrounds(clip for clip, is_learnt in clips if is_learnt)
        mixed_segments += deserialize_noise_segments(run.artifacts)
    return TrainingAudio(
        clips=[clips_by_id[clip_id] for clip_id in trained_ids],
        mixed_clips=mixed_clips,
        mixed_segments=mixed_segments,
    )
