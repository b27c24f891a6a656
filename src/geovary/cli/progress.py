"""Showing how far a fit has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

Tell = Callable[[str, int, int | None], None]


@contextmanager
def progress_display(quiet: bool) -> Iterator[Tell]:
    """A moving bar on a terminal, and a line per stage in a log."""
    if quiet:
        yield lambda stage, done, total: None
    elif sys.stderr.isatty():
        with _bar() as tell:
            yield tell
    else:
        seen = set()

        def log(stage: str, done: int, total: int | None) -> None:
            if stage not in seen:
                seen.add(stage)
                click.echo(f"{stage}...", err=True)

        yield log


@contextmanager
def _bar() -> Iterator[Tell]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TimeElapsedColumn(), BarColumn(24), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Starting", total=None)

        def tell(stage: str, done: int, total: int | None) -> None:
            # `update` cannot make a total unknown again, and stops the clock on reaching it.
            display.tasks[0].total = None if total is None else total + 1
            count = f" ({done:,} of {total:,})" if total else f" (step {done:,})" if done else ""
            display.update(task, completed=done, description=stage + count)

        yield tell
