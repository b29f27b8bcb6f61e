"""The `active-env` command. Commands import what they need when they run, so help is quick."""

import importlib
import io
import pkgutil
import sys
import traceback
from typing import Annotated

import typer

import active_env
from active_env.cli import commands
from active_env.cli.options import USER_MODULE

app = typer.Typer(
    help="Environments for deciding what to measure next and when to stop.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _found in pkgutil.iter_modules(commands.__path__):
    app.command(_found.name)(importlib.import_module(f"{commands.__name__}.{_found.name}").command)


def _show_version(asked: bool) -> None:
    if asked:
        print("active-env", active_env.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _users_line(error: BaseException) -> list[str]:
    """The last line of a user's own file that an error, or its cause, passed through."""
    frames = traceback.walk_tb((error.__cause__ or error).__traceback__)
    return [
        f"at {frame.f_code.co_filename}, line {line}"
        for frame, line in frames
        if frame.f_globals.get("__name__", "").startswith(USER_MODULE)
    ][-1:]


def main() -> None:
    """Bad input gives one line on standard error and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every encoding has θ, σ and ±
        sys.stdout.reconfigure(errors="replace")
    try:
        status = app(standalone_mode=False)
    except typer.Abort:
        status = 130
    except Exception as error:
        status = 2
        if hasattr(error, "format_message"):  # the parser's own errors
            message = error.format_message()
        else:
            plain = isinstance(error, ValueError | TypeError | OSError | ImportError)
            message = str(error) if plain else f"{type(error).__name__}: {error}"
            notes = [*getattr(error, "__notes__", []), *_users_line(error)]
            message = " ".join([*message.split(), *(f"({note})" for note in notes)])
        print(message if message.startswith("Usage") else f"error: {message}", file=sys.stderr)
    sys.exit(status)
