"""``widemargin demo``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from widemargin.cli.console import say


def demo(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Option("--output", "-o", help="The folder to write the files to.")
    ] = Path("widemargin-demo"),
) -> None:
    """Train, evaluate, predict and report on scikit-learn's handwritten digits."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    digits = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"})
    parts = train_test_split(digits, test_size=0.25, stratify=digits["digit"], random_state=0)
    folder.mkdir(parents=True, exist_ok=True)
    train, test, model = (folder / f"digits{end}" for end in ("-train.csv", "-test.csv", ".wm"))
    for part, path in zip(parts, (train, test), strict=True):
        part.to_csv(path, index=False)
    say(f"Wrote {len(digits):,} handwritten digits (Alpaydin and Kaynak, UCI) to {folder}.")
    for step in (
        ["train", train, "--target", "digit", "--kernel", "auto", "-o", model],
        ["evaluate", model, test],
        ["predict", model, test, "-o", folder / "digits-predictions.csv"],
        ["report", model, test, "-o", folder / "digits-report.html"],
    ):
        arguments = [str(word) for word in step]
        say(f"\n$ widemargin {shlex.join(arguments)}")
        if status := context.find_root().command.main(arguments, standalone_mode=False):
            raise typer.Exit(status)
