"""Import of unusual audio files, archives and oversized inputs."""

import json
import resource
import struct
import subprocess
import sys
import zipfile
from pathlib import PurePosixPath

import numpy as np
import pytest
from helpers.factories import get_clip_fields, import_waveforms, make_tone, make_wav_bytes, write_files

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_playback_wav, encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.methods import create_recipe
from earmark.data.cache.features import FeatureCache
from earmark.data.corpus import CorpusStore
from earmark.data.formats.sources import MAX_FILE_BYTES, list_upload_sources
from earmark.data.importing.importer import execute_import_plan
from earmark.data.importing.planner import plan_import
from earmark.data.runs import load_run_model
from earmark.services.importing import import_paths
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe

EXPECTED_REASONS = {
    "empty.wav": "no sound",
    "header-only.wav": "no sound",
    "web-page.wav": "not audio",
    "playlist.wav": "not audio",
    "muted-microphone.wav": "check the microphone",
    "not-a-number.wav": "damaged",
    "video-without-sound.mp4": "no sound track",
}
MEMORY_LIMIT_BYTES = 1 << 30


def import_uploads(corpus, paths):
    sources = list_upload_sources((path.name, path.read_bytes()) for path in paths)
    return execute_import_plan(corpus, plan_import(sources))


@pytest.fixture(scope="module", params=[import_paths, import_uploads])
def import_files(request):
    """The import function of the command, and that of the page."""
    return request.param


@pytest.fixture(scope="module")
def valid_paths(shared):
    """A 440 Hz tone of 0.5 s in many encodings."""
    return sorted((shared / "inputs/opens").iterdir())


@pytest.fixture(scope="module")
def mixed_import(shared, valid_paths, import_files, tmp_path_factory):
    """The corpus and result of one import of valid and invalid files."""
    corpus = CorpusStore(tmp_path_factory.mktemp("corpus"))
    return corpus, import_files(corpus, [*valid_paths, *(shared / "inputs/refused").iterdir()])


def test_import_gives_reason_for_each_invalid_file(mixed_import):
    _, result = mixed_import

    reasons = {PurePosixPath(item["file"]).name: item["reason"] for item in result.skipped}

    assert reasons.keys() == EXPECTED_REASONS.keys()
    for name, expected_reason in EXPECTED_REASONS.items():
        assert expected_reason in reasons[name]


def test_import_stores_original_bytes(mixed_import, valid_paths):
    corpus, _ = mixed_import

    for clip, path in zip(corpus.list_clips(), valid_paths, strict=True):
        assert clip.name == path.name
        assert (corpus.audio_directory / clip.recording_sha256).read_bytes() == path.read_bytes()


def test_import_preserves_tone_in_every_encoding(mixed_import, valid_paths):
    corpus, _ = mixed_import

    assert len(corpus.list_clips()) == len(valid_paths)
    for clip in corpus.list_clips():
        playback = decode_audio(encode_playback_wav(corpus.load_waveform(clip)))
        frequency_hz = np.abs(np.fft.rfft(playback.samples)).argmax() / playback.duration_s
        assert frequency_hz == pytest.approx(440, abs=3), clip.name
        assert clip.duration == pytest.approx(0.5, abs=0.03), clip.name
        assert np.abs(playback.samples).max() > 0.5, clip.name


@pytest.mark.parametrize("method", ["quick", "mfcc", "stft", "dwt"])
def test_classify_is_independent_of_encoding(valid_paths, corpus, method):
    clips = [
        (make_tone(frequency_hz, seed, noise=10 ** -(1 + seed % 3)), str(frequency_hz), None)
        for frequency_hz in (440, 1000, 2200)
        for seed in range(9)
    ]
    import_waveforms(corpus, clips)
    create_split(corpus, SplitConfig())

    model = load_run_model(corpus, train_recipe(corpus, create_recipe(method)))

    assert {model.classify(path).label for path in valid_paths} == {"440"}


def test_import_reads_macos_archive(shared, corpus, import_files):
    result = import_files(corpus, [shared / "inputs/archives/from-a-mac.zip"])

    assert result.skipped == []
    assert get_clip_fields(corpus, "label") == [("três",), ("três",), ("um",)]


def test_import_reads_subset_directories(shared, corpus, import_files):
    import_files(corpus, [shared / "inputs/archives/train-and-test-folders.zip"])

    expected = [(label, subset, None) for label in ("high", "low") for subset in ("test", "train")]
    assert get_clip_fields(corpus, "label", "split", "group") == expected


def test_import_reads_spreadsheet_cells_as_text(shared, corpus, import_files):
    import_files(corpus, [shared / "inputs/archives/spreadsheet-labels.zip"])

    expected = [
        ("open/close", "007"),
        ("NA", "007"),
        ("01", "7"),
        ("=1+1 ![x](x.png) <b>", "7"),
        (None, None),
    ]
    assert get_clip_fields(corpus, "label", "group") == sorted(expected, key=str)


def test_import_reports_missing_listed_file(shared, corpus, import_files):
    (skipped_file,) = import_files(corpus, [shared / "inputs/archives/spreadsheet-labels.zip"]).skipped

    assert skipped_file["file"] == "gone.wav"
    assert "missing" in skipped_file["reason"]


@pytest.mark.parametrize("program", ["audacity", "raven", "praat"])
def test_import_reads_annotation_file(shared, corpus, import_files, program):
    result = import_files(corpus, list((shared / "inputs/annotated").glob(f"{program}.*")))

    assert result.skipped == []
    assert get_clip_fields(corpus, "label", "start", "end") == [("não", 1.5, 2.0), ("sim", 0.5, 1.0)]


def test_import_locates_interval_after_long_silence(corpus, tmp_path):
    samples = np.pad(make_tone(440, seconds=2).samples, (140 * 8000, 0))
    files = {"a.wav": encode_wav(Waveform(samples, 8000)), "a.txt": "140.2\t141\tx"}

    import_paths(corpus, [write_files(tmp_path / "input", files)])

    recipe = create_recipe("mfcc").resolve_auto_settings(corpus.list_clips())
    expected = extract_features(recipe, [decode_audio(files["a.wav"]).slice_interval(140.2, 141)])
    np.testing.assert_array_equal(FeatureCache(corpus).get_features(recipe, corpus.list_clips()), expected)


def test_import_pairs_unsorted_intervals_with_their_labels(corpus, tmp_path):
    files = {"a.wav": None, "a.txt": "2\t2.5\tlate\n9\t10\toutside\n0.5\t1\tearly\n"}

    import_paths(corpus, [write_files(tmp_path / "input", files)])

    assert get_clip_fields(corpus, "label", "start") == [("early", 0.5), ("late", 2.0)]


def test_import_ignores_table_paths_outside_source(corpus, tmp_path):
    outside_path = write_files(tmp_path, {"outside.wav": None}) / "outside.wav"
    table = f"file_name,label\n../outside.wav,x\n{outside_path},y\na.wav,z"
    directory = write_files(tmp_path / "input", {"a.wav": make_wav_bytes(), "metadata.csv": table})

    result = import_paths(corpus, [directory])

    assert len(result.skipped) == 2
    assert get_clip_fields(corpus, "label") == [("z",)]


def test_import_skips_member_paths_outside_archive(corpus, tmp_path):
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("../relative.wav", make_wav_bytes(500))
        archive.writestr(str(tmp_path / "absolute.wav"), make_wav_bytes(600))

    result = import_paths(corpus, [tmp_path / "archive.zip"])

    assert len(result.skipped) == 2
    assert corpus.list_clips() == []
    assert list(tmp_path.rglob("*.wav")) == []


def write_oversized_inputs(directory):
    """Write a file that exceeds each limit, and return the expected text of its reason by name."""
    with (directory / "large.wav").open("wb") as stream:
        stream.truncate(MAX_FILE_BYTES + 1)
    with zipfile.ZipFile(directory / "compressed.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.wav", b"x")
        archive.infolist()[0].file_size = 2 << 30
    # Only the end records of an archive, which declare two million members.
    zip64_end_record = struct.pack("<4sQ2H2L4Q", b"PK\6\6", 44, 45, 45, 0, 0, 2_000_000, 2_000_000, 0, 0)
    zip64_locator = struct.pack("<4sLQL", b"PK\6\7", 0, 0, 1)
    end_record = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 65535, 65535, 0, 0, 0)
    (directory / "many.zip").write_bytes(zip64_end_record + zip64_locator + end_record)
    (directory / "long.wav").write_bytes(encode_wav(Waveform(np.tile(make_tone(440).samples, 400), 10)))
    return {
        "large.wav": "4 GB",
        "compressed.zip": "200 times",
        "many.zip": "500,000 files",
        "long.wav": "24 hours",
    }


def test_import_enforces_limits_in_bounded_memory(tmp_path):
    expected_reasons = write_oversized_inputs(tmp_path)
    (tmp_path / "valid.wav").write_bytes(make_wav_bytes())
    arguments = ["import", *sorted(tmp_path.iterdir()), "--corpus", tmp_path / "corpus", "--json"]

    process = subprocess.run(
        [sys.executable, "-m", "earmark", *arguments],
        capture_output=True,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES)),
    )

    result = json.loads(process.stdout)
    reasons = {item["file"]: item["reason"] for item in result["skipped"]}
    assert result["added"] == 1
    for name, expected_reason in expected_reasons.items():
        assert expected_reason in reasons[name]
