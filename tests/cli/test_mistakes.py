"""A new user's ordinary mistakes get the right answer, or a message with the remedy."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm

import widemargin as wm
from widemargin import kernels as K

X, Y = np.arange(8.0).reshape(4, 2), [0, 0, 1, 1]


def write_fasta(path, sequences):
    Path(path).write_text("".join(f">{path}-{i}\n{s}\n" for i, s in enumerate(sequences)))


@pytest.fixture
def dna(run, rng):
    """Sequences, whose halves are in pos.fa and neg.fa, and their model in dna.wm."""
    sequences = ["".join(rng.choice(list("ACGT"), 40)) for _ in range(12)]
    write_fasta("pos.fa", sequences[:6])
    write_fasta("neg.fa", sequences[6:])
    run("train", "pos.fa", "--negatives", "neg.fa", "--folds", 0, "-o", "dna.wm")
    return sequences


@pytest.mark.parametrize(
    ("trained", "given", "is_doubtful"),
    [
        ("{} kg", "5 lb", True),
        ("${}", "€5", True),
        ("{}%", 0.05, True),
        ("{}", "5%", True),
        ("{} kg", "5 KG", False),
        ("{} kg", 5, False),
        ("{}%", None, False),
    ],
)
def test_another_unit_than_in_training(trained, given, is_doubtful, tmp_path):
    table = pd.DataFrame({"amount": [trained.format(n) for n in (1, 2, 8, 9)]})
    wm.save(wm.TableModel(wm.SVC()).fit(table, Y), tmp_path / "model.wm")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        wm.load(tmp_path / "model.wm").predict(pd.DataFrame({"amount": [given]}))
    assert any("'amount' has" in str(each.message) for each in caught) == is_doubtful


def test_a_fasta_model_takes_plain_sequences(run, dna):
    model = wm.load("dna.wm")
    expected = model.decision_function(pd.DataFrame({"sequence": dna}))
    np.testing.assert_array_equal(model.decision_function(dna), expected)
    with pytest.raises(TypeError, match="single string"):
        model.predict(dna[0])
    Path("lines.txt").write_text("\n".join(dna))
    run("predict", "dna.wm", "lines.txt", "--scores", "-o", "scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv")["score"], expected)


def test_names_of_records_are_not_taken_for_answers(run, dna):
    assert "--negatives" in run("evaluate", "dna.wm", "pos.fa", status=1).err
    run("report", "dna.wm", "pos.fa")
    assert "Accuracy" not in Path("dna.html").read_text()


def test_a_record_of_unknown_letters(run, dna):
    write_fasta("gap.fa", [dna[0], "N" * 40])
    assert "'gap.fa-1' (line 3): every letter is unknown" in run("predict", "dna.wm", "gap.fa").err


def test_fastq_is_named(run, dna):
    Path("reads.fq").write_text(f"@read\n{dna[0]}\n+\n{'I' * 40}\n")
    assert "Make FASTA" in run("predict", "dna.wm", "reads.fq", status=1).err


def test_one_stray_letter_among_dna(dna):
    table = pd.DataFrame({"sequence": [*dna[:-1], dna[-1] + "E"]})
    with pytest.warns(UserWarning, match=f"index 11, '{dna[-1][:20]}"):
        model = wm.TableModel().fit(table, [0, 1] * 6)
    assert len(model.predict(table)) == len(table)


def test_regression_of_labels(run, fruit):
    result = run("train", "fruit.csv", "-t", "fruit", "--machine", "svr", "-o", "m.wm", status=1)
    assert "regression needs numbers" in result.err


def test_a_report_is_not_passed_off_as_pdf(run):
    assert "Name the output .html" in run("report", "m.wm", "x.csv", "-o", "r.pdf", status=1).err


def test_slips_in_python(tmp_path):
    theirs = svm.SVC().fit(X, Y)
    with pytest.raises(TypeError, match="model first"):
        wm.save(tmp_path / "model.wm", wm.SVC().fit(X, Y))
    with pytest.raises(TypeError, match="from_sklearn"):
        wm.save(theirs, tmp_path / "model.wm")
    with pytest.raises(TypeError, match="is scikit-learn's"):
        wm.theory.margin_report(theirs, X, Y)
    with pytest.raises(TypeError, match=r"write RBF\(\.\.\.\)"):
        wm.SVC(kernel=K.RBF).fit(X, Y)


def test_copied_rows_flatter_the_score(run, fruit):
    def remarks(table, *options):
        table.to_csv("rows.csv", index=False)
        return run("train", "rows.csv", "-t", "fruit", "--no-tune", "-o", "m.wm", *options).err

    twice = pd.concat([fruit, fruit])
    assert "60 of 120 rows repeat" in remarks(twice)
    assert "repeat" not in remarks(twice, "--groups", "id")
    assert "repeat" not in remarks(twice[["farm", "fruit"]])
    assert "repeat" not in remarks(fruit)


def test_a_column_on_another_scale(run, fruit):
    run("train", "fruit.csv", "-t", "fruit", "--folds", 0, "-o", "m.wm")
    fruit.assign(mass=fruit["mass"] * 1000).to_csv("milligrams.csv", index=False)
    assert "'mass': every value is far" in run("predict", "m.wm", "milligrams.csv").err
    assert "far" not in run("predict", "m.wm", "fruit.csv").err


def test_a_model_does_not_replace_a_table(run, fruit):
    Path("new.csv").write_text("mass\n1\n")
    run("train", "fruit.csv", "-t", "fruit", "-o", "new.csv", status=1)
    assert Path("new.csv").read_text() == "mass\n1\n"


def test_the_target_left_among_the_columns(fruit):
    with pytest.warns(UserWarning, match="given the answer"):
        wm.TableModel().fit(fruit, fruit["fruit"])
    with pytest.raises(TypeError, match="not a column's name"):
        wm.TableModel(wm.SVC()).fit(fruit, "fruit")


def test_postcodes_are_categories_even_after_a_spreadsheet_drops_their_zeros(run):
    zones = {"01234": "near", "02110": "far", "10001": "near", "94107": "far"}
    Path("t.csv").write_text("zip,zone\n" + "".join(f"{c},{z}\n" for c, z in zones.items()) * 5)
    run("train", "t.csv", "-t", "zone", "--folds", 0, "-o", "m.wm")
    assert set(wm.load("m.wm").get_feature_names_out()) == {f"zip={code}" for code in zones}
    Path("new.csv").write_text("zip\n1234\n2110\n")
    result = run("predict", "m.wm", "new.csv")
    assert result.out.split() == ["prediction", "near", "far"]
    assert "never saw" not in result.err


@pytest.mark.parametrize("machine", [wm.SVC, wm.SVR, wm.LowRankSVC])
@pytest.mark.parametrize(
    ("kernel", "setting", "remedy"),
    [
        (K.RBF(), {"gamma": 0.5}, "as kernel__gamma"),
        (K.RBF() + K.Polynomial(gamma=0.1), {"degree": 2}, "as kernel__k2__degree"),
        (K.RBF(), {"coef0": 1}, "Leave it out"),
    ],
)
def test_a_parameter_beside_a_kernel_object(machine, kernel, setting, remedy):
    with pytest.warns(UserWarning, match=f"is ignored.*{remedy}"):
        model = machine(kernel=kernel, **setting).fit(X, Y)
    np.testing.assert_array_equal(model.predict(X), machine(kernel=kernel).fit(X, Y).predict(X))


def test_a_search_over_a_parameter_beside_a_kernel_object():
    with pytest.warns(UserWarning, match="kernel__gamma"):
        wm.SVMSearchCV(wm.SVC(kernel=K.RBF()), {"gamma": [0.1, 1]}, cv=2).fit(X, Y)


@pytest.mark.filterwarnings("error")
def test_defaults_names_and_functions_are_as_silent_as_in_scikit_learn():
    for settings in [{"kernel": lambda A, B: A @ B.T, "gamma": 2}, {"degree": 5}]:
        ours, theirs = wm.SVC(**settings).fit(X, Y), svm.SVC(**settings).fit(X, Y)
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert wm.SVC(kernel=K.RBF(), gamma="scale", degree=3, coef0=0).fit(X, Y).score(X, Y) == 1


def test_a_flag_that_the_kernel_does_not_take(run, fruit, dna):
    table = ("train", "fruit.csv", "-t", "fruit", "--folds", 0, "-o", "m.wm")
    assert "--degree is ignored, as the kernel is rbf" in run(*table, "--degree", 2).err
    assert "ignored" not in run(*table, "--degree", 2, "--kernel", "poly").err
    assert "inside the expression" in run(*table, "--kernel", "RBF()", "--gamma", 2, status=1).err
    sequences = ("train", "pos.fa", "--negatives", "neg.fa", "-o", "m.wm")
    assert "not reach the kernel GappedKmer" in run(*sequences, "--degree", 8, status=1).err


@pytest.mark.parametrize("rows", [pd.DataFrame({"farm": list("nnss")}), ["AC", "AG", "TT", "TG"]])
def test_text_given_to_a_machine_for_numbers(rows):
    with pytest.raises(ValueError, match=r"could not convert string.*TableModel.*string kernel"):
        wm.SVC().fit(rows, Y)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("peaks.bed", "chr1\t100\t300\tenhancer\t0\t+\nchr2\t5\t90\tpromoter\t0\t-\n"),
        ("peaks.narrowPeak", "chr1\t100\t300\t.\t0\t.\t5.2\t-1\t3.1\t50\n"),
        ("peaks.txt", "1\t100\t300\r\n2\t5\t90\r\n"),
        ("peaks.txt", "track name=peaks\nchr1\t100\t300\n"),
        ("peaks.fa", "chr1\t100\t300"),
    ],
)
def test_bed_in_place_of_fasta(run, dna, name, text):
    Path(name).write_text(text)
    for command in [
        f"train {name} --negatives neg.fa -o m.wm",
        f"train pos.fa --negatives {name} -o m.wm",
        f"predict dna.wm {name}",
        f"scan dna.wm {name}",
        f"sequences importance dna.wm {name}",
    ]:
        assert f"{name} looks like BED" in run(*command.split(), status=1).err


def test_places_beside_sequences_are_a_table(run, dna):
    rows = "".join(f"chr1\t{i * 90}\t{i * 90 + 40}\t{s}\t{i // 6}\n" for i, s in enumerate(dna))
    Path("sites.txt").write_text(rows)
    Path("sites.bed").write_text(rows)
    options = ["-t", "last", "--drop", 2, "--drop", 3, "--folds", 0, "-o", "m.wm"]
    assert "looks like BED" in run("train", "sites.bed", *options, status=1).err
    run("train", "sites.bed", "--separator", "tab", *options)
    assert run("predict", "m.wm", "sites.txt").out.split()[1:] == ["0"] * 6 + ["1"] * 6


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("--logos logos.txt", ".png, .svg or .pdf"),
        ("--logos logos", ".png, .svg or .pdf"),
        ("--logos logos.PNG", "pip install logomaker"),
        ("-o shares.xlsx", "Name the output .csv"),
    ],
)
def test_an_output_is_refused_before_the_model_is_opened(run, monkeypatch, options, remedy):
    monkeypatch.setitem(sys.modules, "logomaker", None)
    command = f"sequences importance absent.wm absent.fa {options}"
    assert remedy in run(*command.split(), status=1).err
