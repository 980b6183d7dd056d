"""The annotated demo recordings, for trying a detector. They are optional, since a detector trains for longer."""

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.synthesis import SCENE_COUNT, synthesize_demo_scene
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.sources import wrap_bytes
from earmark.data.importing.importer import ImportResult, execute_import_plan
from earmark.data.importing.planner import ImportPlan, PlannedFile

_SCAN_DURATION_S = 30.0


def _plan_scene(scene_index: int) -> PlannedFile:
    group, waveform, annotations = synthesize_demo_scene(scene_index)
    specs = [
        ClipSpec(label=label, group=group, start=start_s, end=end_s, synthetic=True)
        for start_s, end_s, label in annotations
    ]
    file = wrap_bytes(f"synthetic recording {group}.wav", encode_wav(waveform))
    return PlannedFile(file, specs, is_complete=True)


def import_demo_recordings(corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> ImportResult:
    """Generate and import completely annotated recordings with overlapping events."""
    return execute_import_plan(corpus, ImportPlan(list(map(_plan_scene, range(SCENE_COUNT)))), callback)


def encode_demo_scan_recording() -> bytes:
    """Return a WAV file to scan. Its source is in neither the demo clips nor the annotated recordings."""
    return encode_wav(synthesize_demo_scene(SCENE_COUNT, _SCAN_DURATION_S).waveform)
