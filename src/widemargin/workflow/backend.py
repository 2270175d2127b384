"""Where the work runs, and whether it keeps a checkpoint. Dask is imported only if used."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from widemargin.estimators.fitting.plan import current_plan
from widemargin.io.checkpoint import checkpointing
from widemargin.io.data.output import check_output
from widemargin.runtime.notes import note
from widemargin.workflow.options import ClusterOptions, TrainOptions


def on_cluster(options: ClusterOptions) -> AbstractContextManager[Any]:
    """Gives the Dask client, or None if no cluster was asked for."""
    if options.scheduler is None and options.workers is None:
        return nullcontext()
    if options.scheduler is not None and options.workers is not None:
        raise ValueError(
            "`scheduler` joins a cluster that is running, and `workers` starts one on this "
            "machine. Give one or the other."
        )
    from widemargin.cluster import connect, local

    if options.scheduler is not None:
        return connect(options.scheduler)
    return local(options.workers or 1)


@contextmanager
def training_at(options: TrainOptions, output: Path | None, data: Any) -> Iterator[Any]:
    """Gives the Dask client, if there is one. A Dask data frame always has one."""
    with ExitStack() as stack:
        if (path := options.checkpoint) is not None:
            if output and path.resolve() == output.resolve():
                raise ValueError("`checkpoint` and `output` must be different files.")
            check_output(path, name="`checkpoint`")
            if path.exists():
                note(f"Found the checkpoint {path}.")
            stack.enter_context(checkpointing(path))
        client = stack.enter_context(on_cluster(options))
        client = client or getattr(current_plan.get().backend, "client", None)
        if client is None and hasattr(data, "to_delayed"):
            from widemargin.cluster.connection import default_cluster

            client = stack.enter_context(default_cluster())
        yield client
