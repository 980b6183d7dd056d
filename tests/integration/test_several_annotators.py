"""Opinions of several annotators: votes, rulings, undo, queues, boxes, import, export and erasure."""

import json
import random
from collections import Counter

import pytest
from helpers.annotators import ANN, BO, CY, edit_boxes, get_queue, press_label, undo_own_edit
from helpers.box_corpora import import_recording
from helpers.cli import read_cli_json
from helpers.factories import write_files
from helpers.labeling import import_partly_labeled_clips

from earmark.api import Corpus
from earmark.core.annotation import Box, BoxChange
from earmark.core.errors import EarmarkError
from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.annotator_boxes import list_own_boxes
from earmark.data.corpus import CorpusStore
from earmark.data.edits import accept_suggestions, get_last_edit, rename_labels, set_labels, undo_edit
from earmark.data.erasure_plan import list_erasable_groups
from earmark.data.labeling_plan import LabelingSettings, list_pending_clip_ids, set_labeling_settings
from earmark.data.permissions import OWNER, act_as
from earmark.reporting.agreement import build_agreement_record
from earmark.services.agreement import measure_agreement
from earmark.services.annotating import change_boxes
from earmark.services.erasure import erase_group
from earmark.services.importing import import_paths
from earmark.services.labeling_queue import list_label_keys, list_own_recordings
from earmark.services.leases import LEASE_DURATION_S, LeaseTable

CLIP_TABLE = """\
file,label,Rater
a.wav,dog,Annika
a.wav,dog,Bartek
b.wav,cat,annika
b.wav,dog,Bartek
c.wav,owl,Annika
c.wav,cat,Bartek
c.wav,cat,Carmen
d.wav,owl,Annika
"""
EVENT_TABLE = """\
file,start,end,label,annotator
a.wav,0.1,0.4,dog,Annika
a.wav,0.12,0.45,dog,Bartek
a.wav,0.6,0.9,cat,Annika
a.wav,0.6,0.95,owl,Bartek
a.wav,1.2,1.5,dog,Annika
b.wav,0.2,0.5,cat,Annika
b.wav,,,,Bartek
"""


def get_label(corpus, clip_id):
    return corpus.get_clips_by_id()[clip_id].label


def list_labels(corpus):
    return [clip.label for clip in corpus.list_clips()]


def get_agreement(corpus):
    return build_agreement_record(measure_agreement(corpus))


def import_table(corpus, directory, table):
    files = dict.fromkeys(line.split(",")[0] for line in table.splitlines()[1:])
    return import_paths(corpus, [write_files(directory, files | {"metadata.csv": table})])


@pytest.fixture
def clips(corpus):
    """Clips 1 and 2 have the imported labels "one" and "two", and clips 3 to 6 have none. All are doubled."""
    set_labeling_settings(import_partly_labeled_clips(corpus), 1.0)
    with corpus.open_database():  # Saves reopening the file for each operation.
        yield corpus


def test_label_is_ruling_else_majority_else_none(clips):
    labels = []
    for user, label in ((ANN, "one"), (BO, "two"), (CY, "two")):
        assert press_label(clips, user, 3, label)
        labels.append(get_label(clips, 3))
    agreement = get_agreement(clips)
    set_labels(clips, {3: "one"})

    assert [*labels, get_label(clips, 3)] == ["one", None, "two", "one"]
    assert get_agreement(clips) == agreement | {"unsettled_count": 0}


def test_tie_takes_no_suggestion(clips):
    press_label(clips, ANN, 3, "one")
    press_label(clips, BO, 3, "two")

    assert accept_suggestions(clips, {3: "one"}) == 0


@pytest.mark.parametrize("is_owner_first", [True, False])
def test_owner_votes_when_blind(clips, is_owner_first):
    for user, label in [(OWNER, "one"), (ANN, "two")][:: 1 if is_owner_first else -1]:
        assert press_label(clips, user, 3, label)
    assert get_label(clips, 3) is None
    assert get_agreement(clips)["pairs"][0]["annotators"] == ["Ann", "owner"]

    undo_own_edit(clips, OWNER)

    assert get_label(clips, 3) == "two"


def test_agreement_omits_labels_that_are_not_independent(clips):
    set_labels(clips, {1: "two"})
    accept_suggestions(clips, {3: "one"})
    press_label(clips, OWNER, 4, "one", has_suggestion=True)
    press_label(clips, BO, 5, "two")
    for clip_id in range(1, 6):
        press_label(clips, ANN, clip_id, "one")
    press_label(clips, BO, 5, "one", seen_label="two")

    agreement = get_agreement(clips)

    assert (agreement["item_count"], agreement["percent_agreement"]) == (1, 0)
    assert get_label(clips, 5) == "one"


def test_undo_takes_back_own_edits_only(clips):
    press_label(clips, ANN, 1, "two")
    with act_as(ANN):
        edit_id = get_last_edit(clips).id

    assert get_last_edit(clips) is None
    assert undo_edit(clips, edit_id) == 0
    assert undo_own_edit(clips, ANN) == 1
    assert get_label(clips, 1) == "one"


def test_merge_ends_tie_until_undone(clips):
    press_label(clips, ANN, 3, "one")
    press_label(clips, BO, 3, "oen")

    rename_labels(clips, ["oen"], "one")
    assert get_label(clips, 3) == "one"
    undo_own_edit(clips, OWNER)

    assert get_label(clips, 3) is None


def test_labels_match_reference_after_random_edits(clips):
    rng = random.Random(0)
    history = {ANN: [], BO: [], CY: [], OWNER: []}
    for _ in range(24):
        user = rng.choice(list(history))
        if history[user] and rng.random() < 0.35:
            undo_own_edit(clips, user)
            history[user].pop()
        elif user != OWNER or any(history[name] for name in (ANN, BO, CY)):
            label = rng.choice(["one", "two", "three"])
            seen_label = history[user][-1] if history[user] else None
            if user == OWNER:
                set_labels(clips, {3: label})
            else:
                press_label(clips, user, 3, label, seen_label=seen_label)
            history[user].append(label)

        votes = Counter(labels[-1] for labels in history.values() if labels).most_common()
        leaders = [label for label, count in votes if count == votes[0][1]]
        expected_labels = history[OWNER][-1:] or (leaders if len(leaders) == 1 else [])
        authors = clips.fetch_rows("SELECT annotator, label FROM annotations WHERE clip = 3")
        assert list(clips.get_clips_by_id()[3].labels) == expected_labels
        given = {(user.name, label) for user, labels in history.items() for label in labels}
        assert {pair for pair in given if pair[0] != OWNER.name} <= set(authors) <= given


def test_doubled_clip_needs_two_independent_labels_despite_ruling(clips):
    press_label(clips, ANN, 3, "one")
    press_label(clips, ANN, 4, "one")
    press_label(clips, BO, 4, "one")
    set_labels(clips, {3: "two", 5: "two"})
    press_label(clips, BO, 5, "two")

    assert list_pending_clip_ids(clips, "Cy", False) == [1, 2, 3, 6]
    assert list_pending_clip_ids(clips, "Ann", False) == [1, 2, 6]


def test_doubled_share_is_even_and_matches_queue(clips):
    settings = LabelingSettings(0.5)
    set_labeling_settings(clips, 0.5)
    for clip_id in range(1, 7):
        press_label(clips, ANN, clip_id, "one")

    assert list_pending_clip_ids(clips, "Bo", False) == list(filter(settings.is_clip_doubled, range(1, 7)))
    assert sum(map(LabelingSettings(0.2).is_clip_doubled, range(1, 1001))) == pytest.approx(200, abs=2)


def test_double_share_must_be_fraction(corpus):
    with pytest.raises(EarmarkError, match="got 20"):
        set_labeling_settings(corpus, 20)


def test_queues_are_disjoint_and_survive_reload(clips):
    queues = [get_queue(clips, user) for user in (ANN, BO, ANN, CY)]

    assert [queue.clip_ids for queue in queues] == [[1, 2, 3], [4, 5, 6], [1, 2, 3], []]
    assert queues[-1].waiting_count == 6


def test_lease_expires():
    times_s = iter([0, LEASE_DURATION_S - 1, LEASE_DURATION_S + 1])
    leases = LeaseTable(lambda: next(times_s))

    assert [leases.acquire_leases(name, [1], 1)[0] for name in "abb"] == [[1], [], [1]]


def test_new_label_is_hidden_from_other_annotators(clips):
    press_label(clips, ANN, 3, "zebra")

    with act_as(BO):
        assert list_label_keys(clips, clips.list_labels()) == (["one", "two"], {"one": "1", "two": "2"})


def test_boxes_of_two_annotators_become_one_event(corpus):
    sha256 = import_recording(corpus)
    set_labeling_settings(corpus, 1.0)
    own_boxes = [Box(1.05, 1.55, "wren"), Box(3, 3.6, "owl")]
    edit_boxes(
        corpus,
        OWNER,
        sha256,
        [Box(1, 1.5, "wren"), Box(3, 3.5, "wren"), Box(5, 6, "wren"), Box(8, 9, "owl")],
        completed=[(0, 10)],
    )
    with act_as(ANN):
        assert list_own_recordings(corpus, None)[0][1:] == (0, 0, [])
    assert list_pending_clip_ids(corpus, "Ann", False) == []

    assert edit_boxes(corpus, ANN, sha256, own_boxes, completed=[(0, 7)]) == ""

    (recording,) = list_annotated_recordings(corpus)
    assert recording.events == ((1, 1.5, "wren"), (8, 9, "owl"))
    assert recording.masked_intervals == ((3, 3.5), (5, 6))
    assert get_agreement(corpus)["event_f1"] == 2 / 5
    change_boxes(corpus, sha256, [BoxChange(Box(3, 3.5, ""), Box(3, 3.5, "crow"))])
    assert (3, 3.5, "crow") in list_annotated_recordings(corpus)[0].events
    assert list_own_boxes(corpus, "Ann")[sha256] == own_boxes
    assert get_agreement(corpus)["event_f1"] == 2 / 5


@pytest.mark.parametrize(("double_share", "expected_count"), [(0.0, 0), (1.0, 1)])
def test_open_recording_goes_to_second_annotator_only_if_doubled(corpus, double_share, expected_count):
    import_recording(corpus, duration_s=1)
    set_labeling_settings(corpus, double_share)
    with act_as(ANN):
        list_own_recordings(corpus, None)

    with act_as(BO):
        assert len(list_own_recordings(corpus, None)) == expected_count


def test_annotator_changes_own_boxes_only(corpus):
    sha256 = import_recording(corpus)
    box = Box(1, 1.5, "wren", 100, 900)
    edit_boxes(corpus, ANN, sha256, [box], completed=[(0, 10)])

    assert edit_boxes(corpus, BO, sha256, removed=[box]) != ""
    edit_boxes(corpus, BO, sha256, reopened=[(0, 10)])
    edit_boxes(corpus, ANN, sha256, [box._replace(end=2)], [box])
    assert list_annotated_recordings(corpus)[0].events == ((1, 2, "wren"),)
    edit_boxes(corpus, ANN, sha256, removed=[box._replace(end=2)])
    assert list_labels(corpus) == [None]


def test_import_keeps_raters_apart(corpus, tmp_path):
    import_table(corpus, tmp_path / "input", CLIP_TABLE)

    record = read_cli_json(corpus.directory, "agreement")

    assert record == Corpus(corpus.directory).agreement()
    assert list_labels(corpus) == ["dog", None, "cat", "owl"]
    assert (record["item_count"], record["tie_count"], record["unsettled_count"]) == (3, 1, 2)
    assert [pair["annotators"] for pair in record["pairs"]][:2] == [
        ["Annika", "Bartek"],
        ["Annika", "Carmen"],
    ]


def test_import_matches_events_of_annotators(corpus, tmp_path):
    import_table(corpus, tmp_path / "input", EVENT_TABLE)

    assert list_labels(corpus) == ["dog", None, None, None]
    assert get_agreement(corpus)["event_f1"] == 2 / 6


def test_import_keeps_labels_of_annotators_who_divided_recording(corpus, tmp_path):
    import_table(
        corpus, tmp_path / "input", "file,start,end,label,rater\na.wav,0,0.5,dog,A\na.wav,1,1.5,cat,B\n"
    )

    assert list_labels(corpus) == ["dog", "cat"]


@pytest.mark.parametrize(
    "table", [CLIP_TABLE, EVENT_TABLE.removesuffix("b.wav,,,,Bartek\n")], ids=["clips", "events"]
)
def test_import_in_parts_or_twice_equals_one_import(corpus, tmp_path, table):
    expected = CorpusStore(tmp_path / "expected")
    import_table(expected, tmp_path / "input", table)
    header, *lines = table.splitlines(keepends=True)
    for is_first in (True, False):
        part = "".join(line for line in lines if ("nnika" in line) == is_first)
        (tmp_path / "input" / "metadata.csv").write_text(header + part)
        import_paths(corpus, [tmp_path / "input" if is_first else tmp_path / "input" / "metadata.csv"])
    rows = corpus.fetch_rows("FROM opinions")

    import_table(corpus, tmp_path / "input", table)

    assert corpus.fetch_rows("FROM opinions") == rows
    assert list_labels(corpus) == list_labels(expected)
    assert get_agreement(corpus) == get_agreement(expected)


def test_import_reads_label_studio_annotators(corpus, tmp_path):
    annotations = [
        {"completed_by": user_id, "result": [{"from_name": "label", "value": {"choices": [label]}}]}
        for user_id, label in enumerate(["dog", "cat", "cat"], start=1)
    ]
    tasks = json.dumps([{"data": {"audio": "a.wav"}, "annotations": annotations}])

    import_paths(corpus, [write_files(tmp_path / "input", {"a.wav": None, "tasks.json": tasks})])

    assert list_labels(corpus) == ["cat"]
    assert len(get_agreement(corpus)["pairs"]) == 3


def test_attach_stores_opinions_once(corpus, tmp_path):
    import_table(corpus, tmp_path / "input", "file,label\na.wav,\nb.wav,\nc.wav,\nd.wav,\n")
    (tmp_path / "table.csv").write_text(CLIP_TABLE)

    for _ in range(2):
        read_cli_json(corpus.directory, "attach", tmp_path / "table.csv")
    assert list_labels(corpus) == ["dog", None, "cat", "owl"]
    undo_own_edit(corpus, OWNER)

    assert list_labels(corpus) == [None] * 4


@pytest.mark.parametrize(
    ("table", "options"),
    [(CLIP_TABLE, ()), (CLIP_TABLE, ("--format", "csv")), (EVENT_TABLE, ("--format", "audacity"))],
    ids=["folder", "csv", "audacity"],
)
def test_export_round_trips_opinions(corpus, tmp_path, table, options):
    import_table(corpus, tmp_path / "input", table)
    set_labels(corpus, {1: "fox"})
    read_cli_json(corpus.directory, "export", tmp_path / "export", *options)
    imported = CorpusStore(tmp_path / "imported")

    for target in (imported, imported, corpus):
        import_paths(target, [tmp_path / "export"])

    assert list_labels(imported) == list_labels(corpus)
    assert get_agreement(imported) == get_agreement(corpus)


def test_erasure_removes_names_and_keeps_votes(corpus, tmp_path):
    import_table(corpus, tmp_path / "input", CLIP_TABLE)
    press_label(corpus, ANN, 4, "owl")
    set_labels(corpus, {1: "fox"})
    expected_alpha = get_agreement(corpus)["krippendorff_alpha"]

    for name in ("annika", "Bartek", "Ann"):
        erase_group(corpus, name)

    assert list_erasable_groups(corpus) == ["Carmen"]
    assert b"Bartek" not in (corpus.directory / "corpus.duckdb").read_bytes()
    assert get_agreement(corpus)["krippendorff_alpha"] == expected_alpha
