"""``gkmtrain``, ``gkmpredict`` and ``gkmexplain``, with LS-GKM's flags and files."""

import typer


def gkmtrain(context: typer.Context) -> None:
    """Train as LS-GKM's gkmtrain does, with its flags and files."""
    from widemargin.cli.lsgkm.programs import train

    train(context.args)


def gkmpredict(context: typer.Context) -> None:
    """Score sequences as LS-GKM's gkmpredict does."""
    from widemargin.cli.lsgkm.programs import predict

    predict(context.args)


def gkmexplain(context: typer.Context) -> None:
    """Write each base's importance as gkmexplain does."""
    from widemargin.cli.lsgkm.programs import explain

    explain(context.args)
