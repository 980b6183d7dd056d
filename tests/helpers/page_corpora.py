"""Corpora and labels that the page tests and the browser tests share."""

from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe
from helpers.corpus_cache import cache_corpus
from helpers.factories import TONE_FREQUENCIES_HZ, import_waveforms, make_recording, make_tone

# A spreadsheet formula, a Markdown image, an HTML tag and an emoji shortcode.
MARKUP_LABEL = "=1 ![x](/injected.png) <b>:smile:"


@cache_corpus
def train_scan_model(corpus):
    """Train quick on tones that are surrounded by noise, as the segments of a scan are."""
    clips = [
        (make_recording([make_tone(hz, seed)], seed, (0.3, 0.3), 40)[0], label, f"speaker{seed % 5}")
        for label, hz in TONE_FREQUENCIES_HZ.items()
        for seed in range(20)
    ]
    import_waveforms(corpus, clips)
    create_split(corpus, SplitConfig())
    train_recipe(corpus, create_recipe("quick"))
