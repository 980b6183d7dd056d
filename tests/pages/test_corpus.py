import io
import weakref

import pytest
from helpers.factories import import_waveforms, make_tone, make_wav_bytes
from helpers.page_driver import PageDriver

from earmark.data.backup import write_backup
from earmark.data.corpus import CorpusStore, get_corpora_directory
from earmark.data.integrity import check_integrity
from earmark.data.pending_recordings import save_pending_recording
from earmark.pages.cache import cache_page_value


@pytest.fixture
def small_corpus(corpus):
    clips = [
        (make_tone(300), "low", "theo"),
        (make_tone(600), "low", "Theo"),
        (make_tone(900), "high", "ann"),
    ]
    import_waveforms(corpus, clips)
    return corpus


@pytest.fixture
def damaged_corpus(small_corpus):
    (small_corpus.audio_directory / small_corpus.list_clips()[2].recording_sha256).write_bytes(b"damaged")
    return small_corpus


def restore_on_page(corpus, name, backup_content):
    driver = PageDriver(corpus, "corpus", "New corpus")
    driver.set_value("text_input", "Name", name)
    driver.upload("A backup to restore", {"backup.zip": backup_content})
    driver.click("Restore")
    return driver


def create_backup(corpus):
    file = io.BytesIO()
    write_backup(corpus, file)
    return file.getvalue()


def select_person(corpus, group):
    driver = PageDriver(corpus, "corpus", "Erase a person")
    driver.set_value("selectbox", "Person", group)
    return driver


def test_check_passes_intact_corpus(small_corpus):
    driver = PageDriver(small_corpus, "corpus")

    driver.click("Check for damage")

    assert "Nothing is damaged" in driver.text


def test_check_lists_damaged_file(damaged_corpus):
    driver = PageDriver(damaged_corpus, "corpus")

    driver.click("Check for damage")

    assert len(driver.tables[0]) == 1


def test_backup_of_damaged_corpus_warns(damaged_corpus):
    driver = PageDriver(damaged_corpus, "corpus")

    driver.click("Download a backup")

    assert "This backup is incomplete" in driver.text


def test_new_corpus_is_opened(small_corpus):
    driver = PageDriver(small_corpus, "corpus", "New corpus")
    driver.set_value("text_input", "Name", "second")

    driver.click("Create")

    assert "second: 0 clips" in driver.text


def test_shared_corpus_offers_no_others(corpus):
    assert "This server shares one corpus" in PageDriver(corpus, "corpus", "New corpus", is_shared=True).text


def test_restore_opens_new_corpus(small_corpus):
    assert "second: 3 clips" in restore_on_page(small_corpus, "second", create_backup(small_corpus)).text


def test_restore_rejects_invalid_backup(corpus):
    assert "can't be used" in restore_on_page(corpus, "second", b"not a zip").text


def test_restore_into_empty_corpus_reports_damaged_files(damaged_corpus):
    empty_corpus = CorpusStore(get_corpora_directory() / "empty")
    empty_corpus.list_clips()

    driver = restore_on_page(damaged_corpus, "empty", create_backup(damaged_corpus))

    assert "Everything was restored but 1 file" in driver.text
    assert "empty: 3 clips" in driver.text
    assert len(check_integrity(CorpusStore(empty_corpus.directory))) == 1


def test_erasure_preview_lists_uncertain_cases(small_corpus):
    save_pending_recording(small_corpus, make_wav_bytes(1500), None, None, "unknown.wav")

    driver = select_person(small_corpus, "theo")

    assert "count as one person" in driver.text
    assert "may hold this person" in driver.text


def test_erasure_requires_typed_name(small_corpus):
    assert select_person(small_corpus, "theo").get_widget("button", "Erase this person").disabled


def test_erasure_removes_clips_of_person(small_corpus):
    driver = select_person(small_corpus, "theo")
    driver.set_value("text_input", "Type the name", "theo")

    driver.click("Erase this person")

    assert "Erased 2 clips" in driver.text
    assert [clip.group for clip in small_corpus.list_clips()] == ["ann"]


def test_erasure_releases_cached_values(small_corpus):
    driver = select_person(small_corpus, "theo")
    driver.set_value("text_input", "Type the name", "theo")
    load_samples = cache_page_value(lambda corpus: corpus.load_waveform(corpus.list_clips()[0]).samples)
    samples_reference = weakref.ref(load_samples(small_corpus))
    assert samples_reference() is not None

    driver.click("Erase this person")

    assert samples_reference() is None
