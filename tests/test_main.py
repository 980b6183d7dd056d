"""The start-up settings of the `earmark` command."""

import subprocess
import sys
from itertools import product

import pytest
from helpers.factories import make_tone, make_wav_bytes

from earmark.__main__ import is_import_deferred
from earmark.core.audio.encoding import encode_wav


@pytest.mark.parametrize(
    ("importer", "imported", "expected"),
    [
        ("earmark.data.corpus", "duckdb", True),
        ("joblib.memory", "asyncio", True),
        ("scipy.optimize._shgo", "scipy.spatial", True),
        ("scipy.fft", "scipy.fft._backend", False),
        ("numpy", "numpy._distributor_init", False),
        ("duckdb", "_duckdb", False),
        ("streamlit", "plotly", False),
        (None, "json", False),
    ],
)
def test_is_import_deferred_spares_modules_with_side_effects(monkeypatch, importer, imported, expected):
    for name in ("torch", "distributed"):
        monkeypatch.delitem(sys.modules, name, raising=False)

    assert is_import_deferred(importer, imported, None) == expected


def test_wav_import_loads_no_unused_package(tmp_path):
    path = tmp_path / "tone.wav"
    path.write_bytes(make_wav_bytes())
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "earmark",
        "import",
        path,
        "--corpus",
        tmp_path / "c",
    ]

    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    package_names = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert package_names & {"asyncio", "av", "pandas", "pytest", "scipy"} == set()


# Tests in this process import eagerly, so only a process of its own shows a fault of the deferred imports.
RUN_COMMANDS = """
import sys
from earmark.__main__ import main

for command_line in sys.argv[1:]:
    sys.argv = ["earmark", *command_line.split(), "--corpus", "corpus"]
    try:
        main()
    except SystemExit as exit_request:
        assert not exit_request.code, command_line
"""


def test_every_classifier_trains_with_deferred_imports(tmp_path):
    for frequency_hz, seed in product((300, 900), range(8)):
        directory = tmp_path / "clips" / ("test" if seed < 2 else "train") / str(frequency_hz)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{seed}.wav").write_bytes(encode_wav(make_tone(frequency_hz + 9 * seed, seed)))
    methods = ["mfcc", "quick", "dwt --set epochs=3", "psd-mlp --set epochs=3", "dtw", "cellular", "cascade"]
    methods += ["hfcc-svm", "hfcc-knn"]
    command_lines = [
        "import clips",
        *(f"train --method {method}" for method in methods),
        "report out.html 1 2",
    ]

    process = subprocess.run(
        [sys.executable, "-c", RUN_COMMANDS, *command_lines], cwd=tmp_path, capture_output=True, text=True
    )

    assert process.returncode == 0, process.stderr
