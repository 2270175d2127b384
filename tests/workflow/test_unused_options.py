"""An option that has no effect on some kind of data or model is refused, or gets a warning."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import widemargin as wm
from widemargin.io.data.pieces import pieces_of
from widemargin.io.data.table_file import Dialect

TRAINING = {
    "classes": "t.csv -t y --drop z",
    "numbers": "t.csv -t z --drop y",
    "libsvm": "t.svm",
    "fasta": "t.fa",
    "residues": "chains.csv -t state --window 3",
}


@pytest.fixture
def command(run, rng, planted):
    """Runs a line. A word such as @numbers is a model that is trained first."""
    table = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    table = table.assign(z=table.a + table.b, y=(table.a > 0).astype(int))
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    table.to_excel("t.xlsx", index=False)
    table.to_json("t.jsonl", orient="records", lines=True)
    np.save("t.npy", table.to_numpy())
    dump_svmlight_file(table[["a", "b"]], table.y, "t.svm", zero_based=False)
    records = enumerate(zip(*planted(20), strict=True))
    Path("t.fa").write_text("".join(f">r{n} label={y}\n{x}\n" for n, (x, y) in records))
    words = np.array(["red", "blue", "calm", "wild", "old", "new", "wet", "dry"])
    table[["y"]].assign(note=[" ".join(rng.choice(words, 9)) for _ in table.y]).to_csv(
        "text.csv", index=False
    )
    chains = {
        name: ["".join(rng.choice(list(letters), 12)) for _ in range(8)]
        for name, letters in [("long", "ACDEFGHIKL"), ("short", "ACDE"), ("state", "he")]
    }
    pd.DataFrame(chains).to_csv("chains.csv", index=False)
    pairs = zip(chains["long"], chains["state"], strict=True)
    Path("chains.txt").write_text(
        "".join("<>\n" + "".join(map("{} {}\n".format, *pair)) for pair in pairs)
    )

    def command(line, status=0):
        words = line.split()
        for name in (word for word in words if word.startswith("@")):
            run("train", *TRAINING[name[1:]].split(), "--folds", 0, "-o", name)
        return run(*words, *["-o", "m.wm"] * (words[0] == "train"), status=status)

    return command


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("train t.svm --folds 0", "--missing -999"),
        ("train t.svm --folds 0", "--skip-lines 1"),
        ("train t.fa --folds 0", "--no-header"),
        ("train t.fa --folds 0", "--scale range"),
        ("train t.csv --folds 0", "--sheet first"),
        ("train t.xlsx --folds 0", "--separator ;"),
        ("train t.parquet --folds 0", "--negatives t.fa"),
        ("train t.parquet --folds 0", "--skip-lines 3"),
        ("train t.csv --folds 0", "--max-time 5"),
        ("train t.csv --no-tune", "--tuning-rows 100"),
        ("train t.csv -t z --folds 0", "--groups y"),
        ("train t.csv -t z --folds 0", "--loose-labels"),
        ("train t.csv --task outliers", "--scoring f1"),
        ("train t.csv --task outliers", "--folds 3"),
        ("train t.fa --folds 0", "--scale unit"),
        ("train chains.txt --folds 0", "--skip-lines 1"),
        ("train chains.csv -t state --folds 0", "--scale range"),
        ("train chains.csv -t state --folds 0", "--task regression"),
        ("train chains.csv -t state --folds 0", "--probability"),
        ("train chains.csv -t state --folds 2 --no-tune", "--scoring f1_macro"),
        ("predict @numbers t.csv", "--scores"),
        ("predict @classes t.csv", "--positive 0"),
        ("evaluate @libsvm t.svm", "--target 2"),
        ("evaluate @classes t.csv", "--mask z"),
        ("evaluate @numbers t.csv", "--loose-labels"),
        ("explain @classes t.csv", "--folds 3"),
        ("explain @classes t.csv --mislabeled", "--label 1"),
    ],
)
def test_what_the_first_release_took_gets_a_warning(line, option, command):
    assert "Warning" not in command(line).err
    (warning,) = [s for s in command(f"{line} {option}").err.splitlines() if "Warning" in s]
    assert option.split()[0].replace("no-", "") in warning


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("train t.jsonl", "--skip-lines 1"),
        ("train t.npy", "--negatives t.fa"),
        ("train peaks.bed --genome t.fa", "--skip-lines 1"),
        ("train t.svm", "--residue-labels t.fa"),
        ("evaluate @residues chains.csv", "--positive h"),
        ("report @classes t.csv -o r.html", "--mask z"),
    ],
)
def test_the_others_are_refused(line, option, command):
    assert option.split()[0] in command(f"{line} {option}", status=1).err.partition("Error")[2]


def test_options_that_do_take_effect_get_no_warning(command):
    for line in (
        "predict @classes t.csv --scores --positive 0",
        "predict @fasta t.fa --positive 0",
        "evaluate @libsvm t.svm -t label",
        "train t.csv --drop z --groups a --probability --folds 0",
        "train text.csv --column note=text --scale unit --folds 0",
    ):
        assert "Warning" not in command(line).err


def test_a_column_that_is_dropped_is_not_taken_for_the_chains(command):
    assert "residue of 'long'" in command("train chains.csv -t state --folds 0").out
    assert "residue of 'short'" in command("train chains.csv -t state --folds 0 --drop long").out


def test_workers_do_not_cut_a_list_of_residues_between_lines(command):
    assert pieces_of("chains.txt", Dialect(), ()) is None


@pytest.mark.parametrize("target", ["fruit", ["fruit", "farm"]])
def test_the_kernel_is_shown_as_it_was_given(target, fruit):
    kernel = "OnColumns(RBF(), ['mass'])"
    notes = wm.train(fruit, target, kernel=kernel, folds=0).notes
    assert "['mass']" in next(note for note in notes if note.startswith("Model:"))
