"""The `earmark` command: its table of subcommands, and the mapping of exceptions to exit codes."""

import gc
import io
import sys
from collections.abc import Callable, Sequence

import typer

from earmark.cli.agreement import run_agreement
from earmark.cli.app import run_app
from earmark.cli.clips import run_attach, run_clips, run_demo, run_import, run_segment, run_suspects
from earmark.cli.evaluation import run_evaluate
from earmark.cli.inference import run_model, run_predict, run_scan
from earmark.cli.listen import run_listen
from earmark.cli.maintenance import run_backup, run_check, run_erase, run_export, run_restore
from earmark.cli.output import print_warning
from earmark.cli.people import run_contributors, run_invitations, run_invite
from earmark.cli.scans import run_scans
from earmark.cli.serve import run_serve
from earmark.cli.training import (
    run_compare,
    run_features,
    run_methods,
    run_report,
    run_search,
    run_split,
    run_sweep,
    run_train,
)
from earmark.core.errors import EarmarkError

_EXIT_FAILURE = 1
_EXIT_USAGE_ERROR = 2

application = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    help="From sound clips to a classifier, and how far it can be trusted. With no command, opens the app.",
)
_COMMANDS: frozendict[str, Callable[..., None]] = frozendict(
    {
        "app": run_app,
        "demo": run_demo,
        "import": run_import,
        "attach": run_attach,
        "clips": run_clips,
        "segment": run_segment,
        "suspects": run_suspects,
        "agreement": run_agreement,
        "split": run_split,
        "methods": run_methods,
        "train": run_train,
        "compare": run_compare,
        "search": run_search,
        "sweep": run_sweep,
        "report": run_report,
        "features": run_features,
        "model": run_model,
        "predict": run_predict,
        "scan": run_scan,
        "scans": run_scans,
        "listen": run_listen,
        "serve": run_serve,
        "evaluate": run_evaluate,
        "export": run_export,
        "check": run_check,
        "backup": run_backup,
        "restore": run_restore,
        "erase": run_erase,
        "invite": run_invite,
        "invitations": run_invitations,
        "contributors": run_contributors,
    }
)
for command_name, command in _COMMANDS.items():
    application.command(command_name)(command)


def run_command(arguments: Sequence[str]) -> int:
    """Run a command line, without the program name, and return its exit code. The default command is `app`."""
    if not arguments or (arguments[0].startswith("-") and arguments[0] != "--help"):
        arguments = ["app", *arguments]
    try:
        return application(list(arguments), prog_name="earmark", standalone_mode=False) or 0
    except EarmarkError as error:
        print_warning(str(error))
    except typer.TyperException as error:
        print_warning(f"{error.format_message()} See `earmark {arguments[0]} --help`.")
        return _EXIT_USAGE_ERROR
    except OSError as error:
        print_warning(
            f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        )
    except MemoryError:
        print_warning(
            "There is not enough memory for this. Close other programs, or use fewer or shorter clips."
        )
    except typer.Abort:
        print_warning("Stopped.")
    return _EXIT_FAILURE


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For labels outside the terminal's encoding.
    try:
        sys.exit(run_command(sys.argv[1:]))
    finally:
        gc.freeze()  # Skips the full collection at interpreter shutdown.
