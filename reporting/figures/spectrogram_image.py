"""A spectrogram of any interval as an image, with the colors and the contrast of the annotation editor."""

import io
import math

import numpy as np
lazy from PIL import Image, ImageColor

from earmark.core.dsp.display_spectrogram import STEPS_PER_DB, compute_pooling_gain_db, select_resolution
from earmark.core.errors import EarmarkError
from earmark.data.cache.audio_access import AudioFile
from earmark.data.corpus import CorpusStore
from earmark.services.excerpts import TILE_COLUMN_COUNT, load_tile, measure_noise_profile

# Evenly spaced, from the noise floor to the loudest level. Lightness rises steadily, and fastest near the floor.
SPECTROGRAM_COLORS = ("#07061a", "#2a1259", "#6a1c81", "#a8327d", "#de4968", "#f9795d", "#feb078", "#fcf4c0")
_MAX_SIDE_PX = 2048


def _build_palette() -> bytes:
    stops = np.array([ImageColor.getrgb(color) for color in SPECTROGRAM_COLORS])
    positions = np.linspace(0, 255, len(stops))
    channels = [np.interp(np.arange(256), positions, channel) for channel in stops.T]
    return np.column_stack(channels).astype(np.uint8).tobytes()


def encode_interval_png(
    corpus: CorpusStore,
    audio: AudioFile,
    interval: tuple[float, float],
    band: tuple[float, float],
    size_px: tuple[int, int],
) -> bytes:
    """Return a PNG image without axes that spans `interval`, in seconds, and `band`, in hertz."""
    start_s, end_s = interval
    low_hz = max(band[0], 0)
    high_hz = min(band[1], audio.rate_hz / 2)
    if not (0 <= start_s < end_s and low_hz < high_hz and min(size_px) > 0 and max(size_px) <= _MAX_SIDE_PX):
        raise EarmarkError(
            f"An image requires 0 <= start < end, low < high and sides of 1 to {_MAX_SIDE_PX} pixels; "
            f"got interval={interval}, band={band}, size_px={size_px}."
        )
    pixel_s = (end_s - start_s) / size_px[0]
    resolution = select_resolution(audio.rate_hz, pixel_s, (high_hz - low_hz) / size_px[1], high_hz)
    hop_exponent = max(math.floor(math.log2(pixel_s * audio.rate_hz)), 0)
    tile_s = TILE_COLUMN_COUNT * (1 << hop_exponent) / audio.rate_hz
    indices = range(math.floor(start_s / tile_s), math.floor(end_s / tile_s) + 1)
    levels = np.concatenate([load_tile(corpus, audio, resolution, hop_exponent, index) for index in indices])
    profile = measure_noise_profile(audio, resolution)
    floor_db = profile.floor_db + compute_pooling_gain_db(resolution.window_length, 1 << hop_exponent)
    intensities = np.clip((levels / STEPS_PER_DB - floor_db) / profile.range_db, 0, 1)
    left, right = ((time_s / tile_s - indices.start) * TILE_COLUMN_COUNT for time_s in interval)
    row_hz = audio.rate_hz / resolution.window_length * resolution.bin_count / resolution.row_count
    row_count = resolution.row_count
    top = max(row_count - high_hz / row_hz - 0.5, 0)
    bottom = min(max(row_count - low_hz / row_hz - 0.5, top + 0.5), row_count)
    image = Image.fromarray((intensities.T[::-1] * 255).astype(np.uint8))
    image = image.resize(size_px, Image.Resampling.BILINEAR, (left, top, right, bottom))
    image.putpalette(_build_palette())
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
