"""The Corpus page: the backup download, and the selected corpus in the URL."""

import zipfile

from helpers.browser import click_button, download_file, expect_text, load_url, open_tab, wait_for_rerun
from helpers.factories import import_waveforms, make_tone


def test_backup_is_saved_once(corpus, page, get_url):
    import_waveforms(corpus, [(make_tone(300), "low", None)])
    file_name = f"{corpus.directory.name}-backup.zip"
    saved_names = []
    page.on("download", lambda download: saved_names.append(download.suggested_filename))
    load_url(page, get_url("corpus"), "Download a backup")

    download = download_file(page, "Download a backup")
    click_button(page, "Check for damage")
    page.reload()
    expect_text(page, f"Save {file_name}")
    wait_for_rerun(page)

    assert saved_names == [file_name]
    assert "corpus.duckdb" in zipfile.ZipFile(download.path()).namelist()


def test_new_corpus_stays_selected_after_reload(page, get_url):
    open_tab(load_url(page, get_url("corpus"), "Download a backup"), "New corpus")
    page.get_by_label("Name").last.fill("second")
    page.keyboard.press("Enter")
    wait_for_rerun(page)
    click_button(page, "Create")

    page.reload()

    expect_text(page, "second: 0 clips")
