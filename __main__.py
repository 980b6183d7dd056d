"""Entry point of the `earmark` command and of `python -m earmark`, with settings that shorten its start-up.

They apply to the whole process, so the Python API never uses them.
"""

import gc
import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

lazy import numpy as np

lazy from earmark import cli

# Packages whose imports of other packages are deferred until first use.
_LAZY_PACKAGES = sys.stdlib_module_names | {
    "duckdb",
    "filelock",
    "huggingface_hub",
    "joblib",
    "numpy",
    "scipy",
    "typer",
}
_SCIPY_SUBPACKAGES = frozenset({"linalg", "sparse", "spatial", "special"})


def is_import_deferred(importer: str | None, imported: str, _names: tuple[str, ...] | None) -> bool:
    """Return whether the import of the module `imported` by the module `importer` waits until its first use.

    A library may rely on the side effects of its own modules and of private ones, so those are loaded at once.
    """
    importer_package, importer_subpackage, *_ = f"{importer}.".split(".")
    package, subpackage, *_ = f"{imported}.".split(".")
    if importer_package in {"earmark", "__main__"}:
        return True
    if importer_package not in _LAZY_PACKAGES or package.startswith("_"):
        return False
    if "torch" in sys.modules or "distributed" in sys.modules:  # Both inspect and patch other modules.
        return False
    if importer_package == package == "scipy":
        if importer == "scipy.optimize":  # It only collects independent solvers.
            return True
        return subpackage in _SCIPY_SUBPACKAGES and subpackage != importer_subpackage
    return package != importer_package


def _defer_numpy_submodules() -> None:
    """SciPy reads every attribute of NumPy, which would load a Fortran parser and any installed pytest."""
    for name in ("f2py", "ma", "polynomial", "testing"):
        spec = find_spec(f"numpy.{name}")
        if spec and spec.loader and spec.name not in sys.modules:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)


def main() -> None:
    """Configure the process, run the command in `sys.argv`, and exit."""
    gc.set_threshold(500_000)  # Modules and clips are many objects, and little garbage.
    # NumPy and SciPy each have a BLAS thread pool that spins while idle, and the pools would compete for cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    command = next(iter(sys.argv[1:]), "app")
    if command != "app" and not command.startswith("-"):  # The app starts once, and then uses threads.
        sys.set_lazy_imports_filter(is_import_deferred)
        sys.set_lazy_imports("all")
        _defer_numpy_submodules()
    cli.main()


if __name__ == "__main__":
    main()
