"""A detector's split keeps dependent audio on one side."""

import numpy as np
import pytest
from helpers.factories import make_clip

from earmark.core.annotation import Annotation
from earmark.core.clip import Decoding
from earmark.core.training.detection_data import DetectionItem
from earmark.core.training.detector_split import count_shared_items, split_automatically, split_by_assignment


def make_item(index, event_labels="ab", **fields):
    values = {
        "ids": (index,),
        "sha256": str(index),
        "name": str(index),
        "start": 0.0,
        "end": 60.0,
        "rate_hz": 8000,
        "decoding": Decoding(),
        "groups": (),
        "source_recording_hashes": (),
        "duplicate_group_ids": (),
        "synthetic": False,
        "events": tuple(Annotation(second, second + 0.5, label) for second, label in enumerate(event_labels)),
        "annotated_intervals": ((0.0, 60.0),),
    }
    return DetectionItem(**values | fields)


def assign_items(items, subset_by_id, clips=(), test_fraction=0.0):
    clips_by_id = {clip.id: clip for clip in clips}
    return split_by_assignment(
        items, subset_by_id, clips_by_id, name="", test_subset="test", test_fraction=test_fraction
    )


def list_ids(items):
    return [key for item in items for key in item.ids]


@pytest.mark.parametrize("field", ["groups", "source_recording_hashes", "duplicate_group_ids"])
@pytest.mark.parametrize("seed", range(3))
def test_automatic_split_keeps_dependent_items_together(field, seed):
    keys = np.random.default_rng(seed).integers(100, 112, 40).tolist()
    items = [make_item(index, "ab" if index % 4 else "", **{field: (key,)}) for index, key in enumerate(keys)]

    split = split_automatically(items)

    assert split.test
    assert {keys[key] for key in list_ids(split.test)}.isdisjoint(keys[key] for key in list_ids(split.train))


def test_automatic_split_holds_out_recordings_without_events():
    split = split_automatically([make_item(index, "ab" if index < 10 else "") for index in range(20)])

    assert sorted(len(item.events) for item in split.test) == [0, 0, 2, 2]


def test_automatic_split_keeps_every_label_in_training():
    split = split_automatically(
        [make_item(index, ["a", f"rare {index}"][: 1 + index % 2]) for index in range(10)]
    )

    assert len({label for item in split.train for label in item.event_labels}) == 6


def test_automatic_split_reports_single_group():
    split = split_automatically([make_item(index, groups=("bird",)) for index in range(10)])

    assert +count_shared_items(split) == {"group": 2}


def test_automatic_split_divides_single_recording_without_overlap():
    split = split_automatically([make_item(0, "ab" * 25)])

    intervals = sorted(interval for item in split.train + split.test for interval in item.annotated_intervals)

    assert sum(len(item.events) for item in split.test) == 10
    assert sum(end_s - start_s for start_s, end_s in intervals) == 60


def test_automatic_split_holds_out_nothing_of_single_event():
    assert split_automatically([make_item(0, "a")]).test == []


def test_assigned_split_tests_whole_recording_with_any_test_clip():
    split = assign_items([make_item(0, ids=(0, 1)), make_item(2)], {0: "train", 1: "test", 2: "train"})

    assert list_ids(split.train) == [2]


def test_assigned_split_omits_unassigned_item_of_imported_test_group():
    items = [make_item(0), make_item(1, groups=("x",)), make_item(2, "", groups=("x",)), make_item(3)]

    split = assign_items(items, {0: "train", 1: "test"})

    assert (list_ids(split.train), list_ids(split.test)) == ([0, 3], [1])


def test_assigned_split_divides_unassigned_recordings():
    items = [make_item(index, "ab" if index < 2 else "") for index in range(12)]

    split = assign_items(items, {0: "train", 1: "test"}, test_fraction=0.3)

    assert len(split.test) == 4


def test_assigned_split_cuts_only_recording_between_subsets():
    clips = [make_clip(second, "a")._replace(start=second, end=second + 0.5) for second in range(10)]
    subset_by_id = {clip.id: "train" if clip.start < 7 else "test" for clip in clips}

    split = assign_items([make_item(0, "a" * 10, ids=tuple(range(10)))], subset_by_id, clips)

    assert [item.annotated_intervals for item in split.train] == [((0, 6.75),)]
