import numpy as np
import pytest
from helpers.box_corpora import CALL_DURATION_S, import_recording, list_boxes, synthesize_calls
from helpers.detection import shrink_generated_audio

from earmark.core.annotation import Box, BoxChange
from earmark.core.components.detectors.convolutional import ConvolutionalDetector
from earmark.core.errors import EarmarkError
from earmark.core.frame_detection.sources import AudioSource
from earmark.core.progress import NULL_CALLBACK
from earmark.core.proposals.frames import load_chunk
from earmark.core.proposals.templates import TemplateMatcher
from earmark.core.training.detection_data import list_negative_items
from earmark.data.detection_items import list_detection_items
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.runs import list_run_ids
from earmark.services.annotating import change_boxes
from earmark.services.detector_training import fit_detector_run
from earmark.services.editor_edits import EditorEdit, save_edits
from earmark.services.proposing import propose_annotations, propose_similar

# Even seconds have a low call, and odd seconds a high one.
CALLS = [(second + 0.5, 2400 if second % 2 else 800) for second in range(10)]


def draw_boxes(corpus, sha256, starts_s, label, status="accepted"):
    boxes = [Box(start_s, start_s + CALL_DURATION_S, label, status=status) for start_s in starts_s]
    change_boxes(corpus, sha256, [BoxChange(None, box) for box in boxes])
    return boxes


def list_proposals(corpus, sha256):
    return [
        (round(box.start, 1), box.label) for box in list_boxes(corpus, sha256) if box.status == "proposed"
    ]


def test_propose_annotations_finds_unmarked_calls_without_storing_labels(corpus):
    sha256 = import_recording(corpus, CALLS)
    other_sha256 = import_recording(corpus, CALLS[:2], name="other.wav", seed=1)
    draw_boxes(corpus, sha256, [0.5, 2.5], "low")
    draw_boxes(corpus, sha256, [1.5, 3.5], "high")
    draw_boxes(corpus, sha256, [9.0], "outdated", "proposed")
    save_edits(corpus, [EditorEdit(stream="s", sequence=1, recording_key=sha256, completed=[(7.8, 8.2)])])
    clips = corpus.list_clips()

    result = propose_annotations(corpus, sha256)

    assert list_proposals(corpus, sha256) == [
        (start_s, "high" if hz > 800 else "low") for start_s, hz in CALLS[4:]
    ]
    assert list_proposals(corpus, other_sha256) == [(0.5, "low"), (1.5, "high")]
    assert result == (8, 2, True, 0)
    assert corpus.list_clips() == clips
    assert list_run_ids(corpus) == []


@pytest.mark.parametrize(("rejected_starts_s", "expected_count"), [([], 8), ([1.5, 3.5], 3)])
def test_propose_annotations_learns_from_rejections(corpus, rejected_starts_s, expected_count):
    sha256 = import_recording(corpus, [(start_s, 860 if hz > 800 else 800) for start_s, hz in CALLS])
    draw_boxes(corpus, sha256, [0.5, 2.5], "low")
    draw_boxes(corpus, sha256, rejected_starts_s, "low", "rejected")

    propose_annotations(corpus, sha256)

    assert len(list_proposals(corpus, sha256)) == expected_count


def test_propose_annotations_requires_a_box(corpus):
    with pytest.raises(EarmarkError, match="at least one box"):
        propose_annotations(corpus, import_recording(corpus))


def test_propose_similar_skips_rejected_and_other_calls(corpus):
    sha256 = import_recording(corpus, CALLS)
    (box,) = draw_boxes(corpus, sha256, [2.5], "low")
    draw_boxes(corpus, sha256, [6.5], "low", "rejected")

    propose_similar(corpus, sha256, box)

    assert list_proposals(corpus, sha256) == [(0.5, "low"), (4.5, "low"), (8.5, "low")]


@pytest.mark.parametrize("rate_hz", [100, 384_000])
def test_template_matcher_scales_with_sample_rate(rate_hz):
    samples = synthesize_calls(CALLS[:4], 4).samples
    scale = 8000 / rate_hz
    source = AudioSource(
        read_samples=lambda start, end: samples[start:end],
        sample_count=len(samples),
        rate_hz=rate_hz,
        cluster=None,
    )
    matcher = TemplateMatcher.from_box(source, Box(0.5 * scale, 0.7 * scale, "low"))

    proposals = matcher.detect_events(load_chunk(source, matcher.settings, 0))

    np.testing.assert_allclose(
        [box.start / scale for box, score in proposals if score > 0.8], [0.5, 2.5], atol=0.02
    )


@pytest.mark.parametrize("completed", [[], [(0, 2)]])
def test_list_negative_items_holds_rejections_that_touch_no_box(corpus, completed):
    sha256 = import_recording(corpus, CALLS)
    draw_boxes(corpus, sha256, [0.5, 1.5], "low")
    draw_boxes(corpus, sha256, [0.6, 5.5], "high", "rejected")
    save_edits(corpus, [EditorEdit(stream="s", sequence=1, recording_key=sha256, completed=completed)])
    items = list_detection_items(corpus)

    (negative_item,) = list_negative_items(items, test_items=[]).values()

    assert negative_item.annotated_intervals == ((5.5, 5.7),)
    assert negative_item.event_labels == ()
    assert items[0].annotated_intervals == tuple(completed)


def test_fit_detector_run_scores_no_rejection(corpus):
    for seed in range(2):
        sha256 = import_recording(corpus, CALLS, specs=[ClipSpec()], name=f"{seed}.wav", seed=seed)
        draw_boxes(corpus, sha256, [0.5, 2.5], "low")
        draw_boxes(corpus, sha256, [5.5, 7.5], "low", "rejected")
        save_edits(corpus, [EditorEdit(stream=sha256, sequence=1, recording_key=sha256, completed=[(0, 3)])])

    with shrink_generated_audio():
        run, _ = fit_detector_run(corpus, ConvolutionalDetector(steps=2), 0, NULL_CALLBACK)

    assert sum(recording.duration_s for recording in run.test.recordings) == pytest.approx(3)
