"""Where a command's work runs, and whether it keeps a checkpoint. Dask is imported only if used."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from widemargin.cli.console import note
from widemargin.cli.options.groups import ClusterOptions, LongFit
from widemargin.cli.output import check_output


def on_cluster(options: ClusterOptions) -> AbstractContextManager[Any]:
    """Gives the Dask client, or None if no cluster was asked for."""
    if options.scheduler is None and options.workers is None:
        return nullcontext()
    if options.scheduler is not None and options.workers is not None:
        raise ValueError(
            "--scheduler joins a cluster that is running, and --workers starts one on this "
            "machine. Give one or the other."
        )
    from widemargin import cluster

    if options.scheduler is not None:
        return cluster.connect(options.scheduler)
    return cluster.local(options.workers or 1)


@contextmanager
def training_at(options: LongFit, folds: int, output: Path) -> Iterator[None]:
    with ExitStack() as stack:
        if (path := options.checkpoint) is not None:
            from widemargin.io.checkpoint import checkpointing

            if folds:
                raise ValueError(
                    "A checkpoint is of one fit. Add --folds 0 to train once, and give the "
                    "settings that tuning on a sample has found."
                )
            if path.resolve() == output.resolve():
                raise ValueError("--checkpoint and --output must be different files.")
            check_output(path, name="--checkpoint")
            if path.exists():
                note(f"Found the checkpoint {path}.")
            stack.enter_context(checkpointing(path))
        stack.enter_context(on_cluster(options))
        yield
