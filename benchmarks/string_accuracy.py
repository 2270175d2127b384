"""The string kernels' accuracy on public data.

python -m benchmarks.string_accuracy [splice] [nfe2] [homology] [residues] [cb513]
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

import widemargin as wm
from benchmarks.measuring import timed
from benchmarks.strings import SEQUENCES, labelled, run_parts
from widemargin import kernels as K
from widemargin.io import read_fasta, read_residue_list
from widemargin.sequences import ResidueLabeler

# Ben-Hur, Ong, Sonnenburg, Schölkopf and Rätsch 2008: the kernel, C and auROC in percent.
BEN_HUR = [
    (K.WeightedDegree(1), 1, 98.2),
    (K.WeightedDegree(3), 1, 98.7),
    (K.WeightedDegree(5), 2, 98.9),
    (K.Spectrum(1), 10, 94.0),
    (K.Spectrum(3), 10, 96.4),
    (K.Spectrum(5), 0.01, 94.5),
    (K.MixedSpectrum(1), 10, 94.0),
    (K.MixedSpectrum(3), 10, 96.9),
    (K.MixedSpectrum(5), 10, 97.2),
]


def ben_hur_rows():
    """For each string kernel in the paper: the setting, its auROC there and ours, in percent."""
    sites, flanks = (
        pd.read_csv(SEQUENCES / f"C_elegans_acc_{name}.csv", header=None)
        for name in ("seq", "seq2")
    )
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for kernel, C, published in BEN_HUR:
        if isinstance(kernel, K.WeightedDegree):
            table, size, whole = sites, kernel.degree, kernel
        else:
            table, size, whole = flanks, kernel.k, K.OnColumns(kernel, 0) + K.OnColumns(kernel, 1)
        model, X = wm.SVC(kernel=K.Normalized(whole), C=C), table.iloc[:, 1:].to_numpy(object)
        scores = cross_val_score(model, X, table[0], cv=folds, scoring="roc_auc")
        yield f"{type(kernel).__name__}({size}), C={C}", published, 100 * scores.mean()


def splice():
    for setting, published, measured in ben_hur_rows():
        print(f"Ben-Hur et al., {setting}: auROC {measured:.1f}, published {published}")


def nfe2():
    """Trained on LS-GKM's example with its settings, against the scores that it ships."""

    def read(ending):
        parts = [read_fasta(SEQUENCES / f"nfe2_gm12878.{c}{ending}") for c in ("", "neg.")]
        return pd.concat(parts)["sequence"], np.repeat([1, -1], list(map(len, parts)))

    model = wm.SVC(kernel=K.GappedKmer(10, 6, 3)).fit(*read("tr.fa"))
    X, y = read("test.fa")
    paths = [SEQUENCES / f"nfe2_gm12878.{c}test.pred.txt" for c in ("", "neg.")]
    ours = model.decision_function(X)
    theirs = np.concatenate([np.loadtxt(path, usecols=1) for path in paths])
    print(
        f"NFE2: correlation with LS-GKM {np.corrcoef(ours, theirs)[0, 1]:.7f}, largest difference "
        f"{np.abs(ours - theirs).max():.1e}, auROC {roc_auc_score(y, ours):.4f}, "
        f"{len(model.support_)} support vectors, rho {-model.intercept_[0]:.6f}"
    )


def homology():
    """Three SCOP tasks. The spread is a standard deviation over resampled test sets."""
    rng = np.random.default_rng(0)
    for task in ("1.1", "2.19", "3.25"):
        X, y = labelled(f"scop_{task}.test.fasta")
        draws = [
            np.concatenate(
                [rng.choice(np.flatnonzero(y == c), np.sum(y == c)) for c in np.unique(y)]
            )
            for _ in range(500)
        ]
        for kernel in ("auto", None):
            seconds, result = timed(
                partial(wm.train, kernel=kernel), SEQUENCES / f"scop_{task}.train.fasta.xz"
            )
            scores = result.model.decision_function(X)
            spread = np.std([roc_auc_score(y[rows], scores[rows]) for rows in draws])
            print(
                f"SCOP {task}, {kernel or 'default'}: auROC {roc_auc_score(y, scores):.3f} ± "
                f"{spread:.3f}, {seconds:.0f} s, {result.model.estimator_}",
                flush=True,
            )


def degree_three_windows():
    return ResidueLabeler(wm.SVC(kernel=K.Normalized(K.WeightedDegree(3))))


def qian_sejnowski_q3(model=None):
    """In percent, on their test proteins. By default from one-hot windows and a Gaussian kernel."""
    train, test = (
        read_residue_list(SEQUENCES / f"protein-secondary-structure.{part}")
        for part in ("train", "test")
    )
    model = (model or ResidueLabeler()).fit(train["sequence"], train["label"])
    return 100 * model.score(test["sequence"], test["label"])


def residues():
    for name, model in (("Gaussian", None), ("WeightedDegree(3)", degree_three_windows())):
        print(f"Qian and Sejnowski, {name}: Q3 {qian_sejnowski_q3(model):.1f}%", flush=True)


def cb513():
    chains = pd.read_csv(SEQUENCES / "cb513.csv.xz", dtype=str)
    labels = [
        "".join(label if bit == "1" else "?" for label, bit in zip(*pair, strict=True))
        for pair in zip(chains["dssp3"], chains["mask"], strict=True)
    ]
    folds = KFold(3, shuffle=True, random_state=0)
    scores = cross_val_score(degree_three_windows(), chains["sequence"], labels, cv=folds)
    print(f"CB513, WeightedDegree(3), 3 folds by chain: Q3 {scores.mean():.1%}")


if __name__ == "__main__":
    run_parts(__doc__, splice, nfe2, homology, residues, cb513)
