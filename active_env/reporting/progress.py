"""Progress bars, for the command line and for long calls from Python."""

import contextlib
from collections.abc import Iterator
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


@contextlib.contextmanager
def working(description: str, total: int | None = None, done: int = 0) -> Iterator[None]:
    """Show one bar while the block runs."""
    with progress_bar() as bar:
        bar.add_task(description, total=total, completed=done)
        yield
