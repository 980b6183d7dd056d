"""The released commands, flags, methods, settings and JSON keys may gain entries, and never lose one."""

import json
from contextlib import chdir

import pytest
import typer
from helpers.cli import read_cli_json
from helpers.factories import (
    REPOSITORY_ROOT,
    TONE_FREQUENCIES_HZ,
    make_recording,
    make_tone,
    make_wav_bytes,
    write_files,
)

from earmark.cli import application
from earmark.core.audio.encoding import encode_wav

SNAPSHOT_PATH = REPOSITORY_ROOT / "tests/fixtures/format-1/cli-surface.json"
# Each is in the changelog.
ANNOUNCED_DEFAULT_CHANGES = {
    ("quick", "shift.percent"),
    ("quick", "classifier.penalty"),
    ("pretrained", "classifier.penalty"),
    ("vgg16", "extractor.size"),
    ("vgg16", "classifier.tuned_blocks"),
    ("vgg16-gan", "extractor.size"),
    ("vgg16-gan", "classifier.tuned_blocks"),
    ("vgg16-gan", "augmenter.min_ssim"),
    ("vgg16-gan", "augmenter.most_steps"),
    ("dtw", "classifier.frames"),
    ("vgg16-gan", "augmenter.width"),
    ("vgg16-gan", "augmenter.gan_rate"),
}
# In order: later commands use the corpus and files that earlier ones create.
JSON_COMMANDS = (
    "import sounds",
    "attach table.csv",
    "clips",
    "segment long.wav",
    "split",
    "suspects --method mfcc",
    "train --method mfcc",
    "compare",
    "search --minutes 0.001",
    "sweep coefficients 4 --method mfcc",
    "report report.html",
    "features features.tsv --method mfcc",
    "model 1 model.earmark",
    "predict model.earmark long.wav",
    "scan --example example.wav long.wav",
    "export exported",
    "check",
    "backup backup.zip",
    "erase speaker0 --yes",
    "demo",
    "restore backup.zip",
    "methods",
)


def list_key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in list_key_paths(item, prefix)}
    if isinstance(value, dict):
        nested_paths = (list_key_paths(item, f"{prefix}{key}.") for key, item in value.items())
        return {prefix + key for key in value}.union(*nested_paths)
    return set()


def describe_commands():
    return {
        name: {
            "options": sorted(
                flag
                for parameter in command.params
                for flag in (*parameter.opts, *parameter.secondary_opts)
                if flag.startswith("-")
            ),
            "argument_count": sum(not parameter.opts[0].startswith("-") for parameter in command.params),
        }
        for name, command in typer.main.get_command(application).commands.items()
    }


def run_json_commands(directory):
    files = {
        f"sounds/speaker{seed % 5}/{label}/{seed}.wav": make_wav_bytes(frequency_hz, seed)
        for label, frequency_hz in TONE_FREQUENCIES_HZ.items()
        for seed in range(10)
    }
    files["sounds/speaker0/low/mislabeled.wav"] = make_wav_bytes(TONE_FREQUENCIES_HZ["high"], 50)
    files["sounds/empty.wav"] = b""
    files["table.csv"] = "file,room\nmislabeled.wav,hall\n"
    files["example.wav"] = make_wav_bytes(TONE_FREQUENCIES_HZ["low"], 60)
    files["long.wav"] = encode_wav(make_recording([make_tone(TONE_FREQUENCIES_HZ["low"], 70)])[0])
    write_files(directory, files)
    outputs = {}
    for command in JSON_COMMANDS:
        arguments = command.split()
        corpus_name = "restored" if arguments[0] == "restore" else "corpus"
        with chdir(directory):
            outputs[arguments[0]] = read_cli_json(directory / corpus_name, *arguments)
    return outputs


def describe_methods(records):
    return {
        record["name"]: {
            "parts": record["parts"],
            "defaults": {setting["name"]: setting["default"] for setting in record["settings"]},
        }
        for record in records
    }


@pytest.fixture(scope="module")
def snapshot():
    return json.loads(SNAPSHOT_PATH.read_text())


def test_commands_keep_released_options(snapshot):
    commands = describe_commands()

    for name, expected in snapshot["commands"].items():
        assert set(expected["options"]) <= set(commands[name]["options"]), name
        assert commands[name]["argument_count"] == expected["argument_count"], name


def test_methods_keep_released_components(snapshot, tmp_path):
    methods = describe_methods(read_cli_json(tmp_path, "methods"))

    for name, expected in snapshot["methods"].items():
        views = set(methods[name]["parts"]["views"].split(",")) - {"room"}
        assert views == set(expected["parts"]["views"].split(",")), name
        assert methods[name]["parts"] | {"views": ""} == expected["parts"] | {"views": ""}, name


def test_methods_keep_released_settings(snapshot, tmp_path):
    methods = describe_methods(read_cli_json(tmp_path, "methods"))

    for name, expected in snapshot["methods"].items():
        assert expected["defaults"].keys() <= methods[name]["defaults"].keys(), name


def test_methods_change_only_announced_defaults(snapshot, tmp_path):
    methods = describe_methods(read_cli_json(tmp_path, "methods"))

    changed_defaults = {
        (name, setting)
        for name, expected in snapshot["methods"].items()
        for setting, default in expected["defaults"].items()
        if methods[name]["defaults"][setting] != default
    }
    assert changed_defaults == ANNOUNCED_DEFAULT_CHANGES


def test_json_outputs_keep_released_keys(snapshot, tmp_path):
    outputs = run_json_commands(tmp_path)

    missing_keys = {
        name: set(keys) - list_key_paths(outputs[name]) for name, keys in snapshot["json_keys"].items()
    }
    assert missing_keys == {name: set() for name in outputs}
