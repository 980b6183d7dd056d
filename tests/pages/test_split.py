from helpers.factories import import_waveforms, make_tone
from helpers.page_driver import PageDriver

from earmark.data.splits import get_current_split


def create_split_on_page(corpus, strategy):
    driver = PageDriver(corpus, "split")
    driver.set_value("radio", "How", strategy)
    driver.click("Make this split")
    return driver


def test_split_page_splits_one_label_for_detector(corpus):
    import_waveforms(corpus, [(make_tone(300, seed), "low", f"speaker{seed}") for seed in range(5)])
    driver = PageDriver(corpus, "split")
    driver.set_value("slider", "Test clips", 40)

    driver.click("Make this split")

    assert driver.tables[0]["clips"].tolist() == [3, 2]


def test_split_page_names_groups_on_each_side(trained_corpus):
    driver = PageDriver(trained_corpus, "split")

    split = get_current_split(trained_corpus)
    (test_group,) = {clip.group for clip in trained_corpus.list_clips() if split.is_tested(clip)}
    assert f"Test: “{test_group}”." in driver.text
    assert driver.tables[0]["clips"].tolist() == [36, 9]
    assert "No group, source recording or copy lies on both sides" in driver.text


def test_split_page_lists_every_fold(corpus):
    import_waveforms(corpus, [(make_tone(300, seed, 0.1), "ab"[seed % 2], str(seed)) for seed in range(42)])

    driver = create_split_on_page(corpus, "Leave one group out")

    assert driver.tables[0]["groups"].tolist() == list(map(str, range(42)))


def test_few_shot_split_trains_on_requested_count(trained_corpus):
    driver = create_split_on_page(trained_corpus, "N clips a label")

    assert driver.tables[0].iloc[0].tolist()[3:] == [6, 6, 6]


def test_split_page_restores_earlier_split(trained_corpus):
    driver = create_split_on_page(trained_corpus, "Folds")

    driver.click("Use this one again")

    assert not get_current_split(trained_corpus).uses_folds
