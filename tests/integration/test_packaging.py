"""Rules of the layout that import-linter can't express, and the contents of the wheel."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers.factories import REPOSITORY_ROOT

PACKAGES = ("cli", "core", "data", "pages", "reporting", "server", "services")
SOURCE_PATHS = [
    *REPOSITORY_ROOT.glob("*.py"),
    *(*(REPOSITORY_ROOT / name).rglob("*.py") for name in PACKAGES),
]


def find_modules_matching(pattern):
    return {
        path.relative_to(REPOSITORY_ROOT).as_posix()
        for path in SOURCE_PATHS
        if re.search(pattern, path.read_text())
    }


@pytest.mark.parametrize(
    ("pattern", "allowed_prefixes"),
    [
        (r"\b(SELECT .* FROM|INSERT INTO|DELETE FROM|UPDATE \w+ SET)\b", ("data/",)),
        (r"session_state", ("pages/session.py",)),
        (r"os\.(environ|getenv)", ("__main__.py", "cli/", "api.py", "server/config.py")),
    ],
    ids=["sql", "session state", "environment"],
)
def test_construct_is_confined_to_its_modules(pattern, allowed_prefixes):
    modules = find_modules_matching(pattern)

    assert modules
    assert [module for module in modules if not module.startswith(allowed_prefixes)] == []


def test_api_imports_no_user_interface_or_torch(tmp_path):
    script = (
        "import sys, earmark; earmark.Corpus(sys.argv[1]).clips(); "
        "from earmark.core.inference.methods import create_recipe; create_recipe('vgg16'); "
        "print({'streamlit', 'typer', 'torch'} & set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "set()"


def test_wheel_contains_every_module_and_asset(tmp_path):
    ignore = shutil.ignore_patterns(".venv", ".git", "node_modules", "build", "*.egg-info", "__pycache__")
    source = shutil.copytree(REPOSITORY_ROOT, tmp_path / "source", ignore=ignore)
    package_paths = [*(source / name).rglob("*") for name in (*PACKAGES, ".streamlit")]
    expected_paths = [*package_paths, *source.glob("*.py"), source / "py.typed"]
    expected_names = {f"earmark/{path.relative_to(source)}" for path in expected_paths if path.is_file()}

    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "-o", tmp_path, source], check=True, capture_output=True
    )

    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name for name in names if ".dist-info" not in name} == expected_names
