from helpers.factories import make_wav_bytes, write_files
from helpers.page_driver import PageDriver

from earmark.data.edits import set_group


def test_clips_page_imports_uploads_by_pattern(corpus):
    driver = PageDriver(corpus, "clips")
    files = {
        "yes_ann_0.wav": make_wav_bytes(300),
        "no_bob_0.wav": make_wav_bytes(900),
        "no_bob_1.wav": b"<html>",
    }
    driver.upload("Sound files", files)
    driver.set_value("text_input", "Name pattern", "{label}_{group}_{take}")
    assert "2 labels, 2 groups" in driver.text

    driver.click("Add these clips")

    assert "Added 2 clips; 1 skipped" in driver.text
    assert {(clip.label, clip.group) for clip in corpus.list_clips()} == {("yes", "ann"), ("no", "bob")}


def test_clips_page_imports_local_directory(corpus, tmp_path):
    directory = write_files(tmp_path / "sounds", {"dog/1.wav": None, "cat/2.wav": None})
    driver = PageDriver(corpus, "clips")
    driver.open_tab("import tabs", "From this computer")
    driver.set_value("text_input", "Path of a folder", f'"{directory}"')

    driver.click("Add these clips")

    assert corpus.list_labels() == ["cat", "dog"]


def test_clips_page_previews_uploaded_directory(corpus):
    driver = PageDriver(corpus, "clips")
    driver.open_tab("import tabs", "Upload a folder")

    driver.upload(
        "A folder", {"sounds/dog/1.wav": make_wav_bytes(300), "sounds/cat/2.wav": make_wav_bytes(900)}
    )

    assert sorted(driver.tables[0]["label"]) == ["cat", "dog"]


def test_clips_page_merges_metadata_table(trained_corpus):
    clip = trained_corpus.list_clips()[0]
    set_group(trained_corpus, [clip.id], None)
    driver = PageDriver(trained_corpus, "clips")
    driver.open_tab("import tabs", "Attach a table")
    driver.upload("A table about", {"table.csv": f"file,group\n{clip.name},ann\n".encode()})

    driver.click("Attach")

    assert trained_corpus.list_clips()[0].group == "ann"


def test_clip_table_filters_by_label(trained_corpus):
    driver = PageDriver(trained_corpus, "clips")

    driver.set_value("multiselect", "Label", ["high"])

    assert driver.tables[0]["label"].tolist() == ["high"] * 15
    assert driver.count_elements("plotly_chart") == 3


def test_clips_page_displays_export_error(trained_corpus):
    (trained_corpus.audio_directory / trained_corpus.list_clips()[2].recording_sha256).write_bytes(b"damaged")
    driver = PageDriver(trained_corpus, "clips")

    driver.click("Export all clips")

    assert "can't be used: it is damaged" in driver.text


def test_shared_clips_page_hides_local_paths(corpus):
    driver = PageDriver(corpus, "clips", is_shared=True)

    assert driver.tab_titles == ["Upload files or a zip", "Upload a folder"]


def test_read_only_clips_page_has_no_editing_controls(trained_corpus):
    driver = PageDriver(trained_corpus, "clips", is_read_only=True)

    assert len(driver.tables[0]) == 45
    assert driver.tab_titles == []
    assert driver.button_titles == ["Why?"]
