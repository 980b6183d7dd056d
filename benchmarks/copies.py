"""Copy detection: the share of copies tied, ties among separate clips, and the time of an import."""

from pathlib import Path

import numpy as np
from common import make_directory, print_header, print_row, run_earmark, run_sections
from helpers.alterations import ALTERATIONS
from helpers.factories import SHARED_DIRECTORY

from earmark.core.audio.decoding import AUDIO_SUFFIXES, decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.data.corpus import CorpusStore
from earmark.services.importing import import_paths

# For each data set, the number of copies made with each alteration.
COPY_COUNTS = {"fsdd": 60, "speech-commands": 30, "esc10": 8}


def list_audio_files(data_set: str) -> list[Path]:
    """Return the audio files of a public data set."""
    return sorted(
        path for path in (SHARED_DIRECTORY / "corpora" / data_set).rglob("*") if path.suffix in AUDIO_SUFFIXES
    )


def measure_recall() -> None:
    """Import each whole data set, list its ties, then import altered copies of random clips."""
    rng = np.random.default_rng(1)
    print_header("Data set", "Copy", "Tied")
    for data_set, copy_count in COPY_COUNTS.items():
        corpus = CorpusStore(make_directory())
        import_paths(corpus, list_audio_files(data_set))
        originals = corpus.list_clips()
        names = {clip.id: clip.name for clip in originals}
        linked_pairs = [
            f"{clip.name} = {names[clip.duplicate_group_id]}"
            for clip in originals
            if clip.duplicate_group_id != clip.id
        ]
        print_row(data_set, "none", f"{len(linked_pairs)} of {len(originals):,} {', '.join(linked_pairs)}")
        directory = make_directory()
        original_indices = iter(rng.permutation(len(originals)))
        for alteration, alter in ALTERATIONS.items():
            for _ in range(copy_count):
                original = originals[next(original_indices)]
                (directory / f"{original.id}+{alteration}").write_bytes(
                    alter(corpus.load_waveform(original), rng)
                )
        import_paths(corpus, [directory])
        duplicate_group_ids = {clip.id: clip.duplicate_group_id for clip in corpus.list_clips()}
        for alteration in ALTERATIONS:
            copies = [clip for clip in corpus.list_clips() if clip.name.endswith(f"+{alteration}")]
            tied_count = sum(
                clip.duplicate_group_id == duplicate_group_ids[int(clip.name.split("+")[0])]
                for clip in copies
            )
            print_row(data_set, alteration, f"{tied_count} of {len(copies)}")


def measure_time() -> None:
    """Import the digits at several playback speeds, which makes distinct clips, and then one more clip."""
    waveforms = [decode_audio(path) for path in list_audio_files("fsdd")]
    print_header("Clips", "Import, s", "Peak memory, MB", "Tied", "One more clip, s")
    for speed_count in (1, 10):
        directory = make_directory()
        for speed_index in range(speed_count):
            for index, waveform in enumerate(waveforms):
                faster = Waveform(waveform.samples, 8000 + 200 * speed_index).with_rate(8000)
                (directory / f"{speed_index}-{index}.wav").write_bytes(encode_wav(faster))
        corpus_directory = make_directory()
        bulk = run_earmark(corpus_directory, "import", directory)
        single = run_earmark(corpus_directory, "import", list_audio_files("speech-commands")[0])
        counts = bulk.value
        print_row(
            counts["added"],
            f"{bulk.elapsed_s:.1f}",
            f"{bulk.peak_mb:.0f}",
            counts["copies"],
            f"{single.elapsed_s:.1f}",
        )


if __name__ == "__main__":
    run_sections([measure_recall, measure_time])
