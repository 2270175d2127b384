"""Going through data in parts, so that memory does not grow with it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import TypeVar

from widemargin.io.data.examples import Examples, Part, joined, lines_of
from widemargin.io.streams import Chunking
from widemargin.runtime.threads import thread_count, using_threads
from widemargin.workflow.dataset import Data, Dataset, opened
from widemargin.workflow.model_input import ModelInput

Result = TypeVar("Result")

CHUNKING = Chunking()


class _NeedsExamples(Exception):
    """The reading of some cell may depend on cells in other parts."""


def in_parts(
    reader: ModelInput,
    data: Data,
    consume: Callable[[Iterator[Dataset]], Result],
    shows_progress: bool = False,
) -> Result:
    """``consume`` the parts. It must be ready to start again, and leave out their examples."""
    with opened(data, is_whole=not reader.can_read_parts) as source, _bar(shows_progress) as report:
        chunking = replace(CHUNKING, report=report) if reader.can_read_parts else None
        try:
            result = consume(_each_by_itself(reader, source, chunking))
        except _NeedsExamples:
            examples, reader = Examples(), reader.fresh()
            for part in reader.tables(source, chunking):
                examples.add(part)
            result = consume(_with_examples(reader, source, chunking, examples))
    reader.tell_findings()
    return result


def _each_by_itself(reader: ModelInput, data: Data, chunking: Chunking | None) -> Iterator[Dataset]:
    parts = reader.tables(data, chunking)
    ahead = list(islice(parts, 2))
    if len(ahead) == 1:
        yield reader.rows_of(ahead.pop())
        return
    conventions = set()
    for part in chain((ahead.pop(0) for _ in range(2)), _read_ahead(parts)):
        try:
            rows = reader.rows_of(part)
        except ValueError:  # If other parts do not settle it, the same error comes again.
            raise _NeedsExamples from None
        conventions.add(rows.convention)
        if None in conventions or len(conventions) > 1:
            raise _NeedsExamples
        yield rows


def _read_ahead(parts: Iterator[Part]) -> Iterator[Part]:
    """Each part is read while the last is in use, since much of either is work for one core."""
    if thread_count() == 1:
        yield from parts
        return

    def read() -> Part | None:
        with using_threads(1):
            return next(parts, None)

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(read)
        while (part := following.result()) is not None:
            following = pool.submit(read)
            yield part


def _with_examples(
    reader: ModelInput, data: Data, chunking: Chunking | None, examples: Examples
) -> Iterator[Dataset]:
    for part in reader.tables(data, chunking):
        count = len(lines_of(part))
        yield reader.rows_of(joined(part, examples.rows), count)


@contextmanager
def _bar(is_wanted: bool) -> Iterator[Callable[[float], object]]:
    """It appears only if the file has more than one chunk."""
    if not is_wanted:
        yield float
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Predicting", total=1.0)

    def report(share: float) -> None:
        if share < 1:
            bar.start()
        bar.update(task, completed=share)

    try:
        yield report
    finally:
        bar.stop()
