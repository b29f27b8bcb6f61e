"""Progress bars, for the command line and for long calls from Python."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def progress_bar(shown: bool = True) -> "Progress":
    """On standard error, so that results can be piped."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not (shown and console.is_terminal)
    return Progress(console=console, transient=True, redirect_stdout=False, disable=hidden)
