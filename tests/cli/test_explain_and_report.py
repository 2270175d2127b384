from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import widemargin as wm


@pytest.fixture
def trained(run, fruit):
    run("train", "fruit.csv", "--target", "fruit", "--no-tune", "--folds", 0, "-o", "fruit.wm")
    return fruit


def test_importance_is_the_default(run, trained):
    out = run("explain", "fruit.wm", "fruit.csv", "-o", "sizes.csv").out
    assert out.index("mass") < out.index("farm")
    sizes = wm.explain.importance(wm.load("fruit.wm"), trained)
    assert pd.read_csv("sizes.csv", index_col=0)["importance"].to_dict() == pytest.approx(
        dict(sizes)
    )


def test_a_rows_written_parts_add_up(run, trained):
    out = run("explain", "fruit.wm", "fruit.csv", "--row", 2, "--row", 60, "-o", "why.csv").out
    assert "Row 2: predicted melon" in out
    assert f"farm = {trained['farm'][1]}" in out
    scores = [
        one.score for one in wm.explain.predictions(wm.load("fruit.wm"), trained.loc[[1, 59]])
    ]
    totals = pd.read_csv("why.csv").groupby("row")["contribution"].sum()
    assert totals.tolist() == pytest.approx(scores)


def test_mislabeled_rows_keep_their_places_and_stay_text(run, fruit):
    fruit["fruit"] = fruit["fruit"].replace("pear", "=1+1")
    fruit.loc[[3, 30], "fruit"] = [None, "=1+1"]
    fruit.to_csv("odd.csv", index=False)
    run("train", "odd.csv", "--target", "fruit", "--no-tune", "--folds", 0, "-o", "odd.wm")
    run("explain", "odd.wm", "odd.csv", "--mislabeled", "-o", "check.csv")
    assert pd.read_csv("check.csv").iloc[:, :4].to_numpy().tolist() == [[31, 32, "'=1+1", "apple"]]


def test_libsvm_text(run, fruit):
    labels = (fruit["fruit"] == "apple") ^ (fruit.index == 8)
    dump_svmlight_file(fruit[["mass", "width"]], 2 * labels - 1, "fruit.txt", zero_based=False)
    run("train", "fruit.txt", "--no-tune", "--folds", 0, "-o", "fruit.wm")
    run("explain", "fruit.wm", "fruit.txt", "--mislabeled", "-o", "check.csv")
    assert pd.read_csv("check.csv")["row"].tolist() == [9]
    assert "1 = " in run("explain", "fruit.wm", "fruit.txt", "--row", 1).out


def test_sequences_show_their_words(run, rng):
    def records(motif):
        flanks = ("".join(rng.choice(list("ACGT"), 20)) for _ in range(20))
        return "".join(f">same\n{flank[:10]}{motif}{flank[10:]}\n" for flank in flanks)

    Path("yes.fa").write_text(records("TGACT"))
    Path("no.fa").write_text(records(""))
    files = "yes.fa", "--negatives", "no.fa"
    run("train", *files, "--kernel", "Spectrum(5)", "--no-tune", "--folds", 0, "-o", "dna.wm")
    assert run("explain", "dna.wm", *files, "--top", 1).out.splitlines()[1].endswith("TGACT")
    assert "of 40 rows look mislabelled" in run("explain", "dna.wm", *files, "--mislabeled").out


def test_the_report_of_a_tuned_model_shows_the_search(run, fruit):
    run("train", "fruit.csv", "--target", "fruit", "--folds", 2, "-o", "fruit.wm")
    run("report", "fruit.wm", "fruit.csv")
    assert '<img alt="The search"' in Path("fruit.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "--row", 61], "no row 61"),
        (["explain", "--row", 1, "--words"], "only one of"),
        (["explain", "--words"], "no words"),
        (["explain", "--label", "plum"], "'apple', 'melon', 'pear'"),
        (["explain", "--mislabeled", "--folds", 1], "--folds must be"),
        (["report", "-o", "fruit.csv"], "fruit.csv"),
    ],
)
def test_mistakes_are_named(run, trained, arguments, message):
    assert message in run(arguments[0], "fruit.wm", "fruit.csv", *arguments[1:], status=1).err


def test_the_report_says_why_a_column_is_left_out(run, fruit, tmp_path):
    run("train", "fruit.csv", "-t", "fruit", "--drop", "farm", "--folds", 0, "-o", "m.wm")
    run("report", "m.wm", "fruit.csv")
    text = (tmp_path / "m.html").read_text("utf-8")
    assert text.count("it looks like an identifier") == text.count("as asked") == 1
