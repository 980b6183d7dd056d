"""examples/classify_wav.py, in a process that can't import Earmark."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers.factories import REPOSITORY_ROOT, make_tone

from earmark import load_model


def test_script_agrees_with_earmark(tmp_path):
    model = load_model(REPOSITORY_ROOT / "tests/fixtures/format-1/model.earmark")
    model.save(tmp_path / "model.onnx")
    (tmp_path / "earmark.py").write_text("raise ImportError")
    low_tone = make_tone(300, rate=44_100).samples
    # Without a low-pass filter, this would alias to the frequency of "high".
    ultrasound = 0.4 * np.sin(2 * np.pi * 18_000 * np.arange(len(low_tone)) / 44_100)
    soundfile.write(tmp_path / "0.wav", np.c_[low_tone, low_tone + ultrasound], 44_100, "PCM_24")
    soundfile.write(tmp_path / "1.wav", make_tone(800).samples, 8000)
    soundfile.write(tmp_path / "2.wav", make_tone(3500, rate=48_000).samples, 48_000, "FLOAT")
    paths = sorted(tmp_path.glob("*.wav"))
    expected = [model.classify(path) for path in paths]

    output = subprocess.check_output(
        [sys.executable, REPOSITORY_ROOT / "examples/classify_wav.py", tmp_path / "model.onnx", *paths],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )

    records = list(map(json.loads, output.splitlines()))
    assert [record["label"] for record in records[:2]] == ["low", "middle"]
    assert [record["accepted"] for record in records] == [prediction.accepted for prediction in expected]
    assert [record["confidence"] for record in records] == pytest.approx(
        [prediction.confidence for prediction in expected], abs=0.01
    )
