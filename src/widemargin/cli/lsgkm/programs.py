"""The flags of LS-GKM's programs."""

import getopt
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.libsvm import flags
from widemargin.cli.libsvm.flags import POSITIVE, Flag, number, up_to
from widemargin.estimators.exact.classifiers import SVC
from widemargin.io.data.output import check_output
from widemargin.kernels.gapped import GappedKmer
from widemargin.runtime.threads import using_threads
from widemargin.workflow import lsgkm

_WHOLE = number("a whole number of 1 or more", lambda value: 1 <= value < 2**31, int)
_SHARED = {
    "v": Flag("0..4", "Below 2, print nothing but errors and warnings", up_to(4), 2),
    "T": Flag("THREADS", "How many to use (default all cores)", _WHOLE),
}
_TRAIN = {
    "t": Flag("0..5", "The kernel: GappedKmer's kind", up_to(5), 2),
    "l": Flag("LENGTH", "Of a word", _WHOLE, 11),
    "k": Flag("COUNT", "Of its informative positions", _WHOLE, 7),
    "d": Flag("COUNT", "The most mismatches", up_to(12), 3),
    "g": Flag("GAMMA", "Of kernels 3 and 5", POSITIVE, 1.0),
    "M": Flag("WEIGHT", "Of the middle word, in kernels 4 and 5", up_to(255), 50),
    "H": Flag("BASES", "Over which that weight halves", POSITIVE, 50.0),
    "R": Flag("", "Leave out the reverse complement", default=False),
    "c": Flag("C", "The cost of an error", POSITIVE, 1.0),
    "e": Flag("TOL", "The violation that counts as converged", POSITIVE, 1e-3),
    "w": Flag("FACTOR", "Multiplies the positives' C", POSITIVE, 1.0),
    "m": Flag("MB", "Memory for kernel values (default an eighth of the machine's)", POSITIVE),
    "s": Flag("", "Accepted. The solver shrinks whenever that helps", default=False),
    "x": Flag("FOLDS", "Cross-validate, and write no model", _WHOLE),
    "i": Flag("FOLD", "Run only this fold of -x", _WHOLE),
    "r": Flag("SEED", "For the folds", up_to(2**31 - 2), 1),
    "z": Flag("", "Compress the model", default=False),
} | _SHARED
_MODE = number(
    "0, 1 or 2 (for 3 to 5, see widemargin sequences mutagenesis)", {0, 1, 2}.__contains__, int
)
_EXPLAIN = {
    "m": Flag("0..2", "Importance, hypothetical importance, or that with a mismatch more", _MODE, 0)
} | _SHARED
_FILES = "test_seqfile model_file output_file"


def train(words: Sequence[str]) -> None:
    given, (*data, prefix) = _parse(words, "gkmtrain", _TRAIN, "posfile negfile outprefix")
    folds, only = given["x"], given["i"]
    if folds == 1 or (only or 0) > (folds or 0):
        raise ValueError("-x takes 2 folds or more, and -i one of those.")
    ending = (
        "model.txt" + ".gz" * given["z"] if not folds else f"cvpred{f'.{only}' * bool(only)}.txt"
    )
    check_output(output := Path(f"{prefix}.{ending}"), *data, name="outprefix")
    names = {"kind": "t", "gamma": "g", "peak": "M", "half_life": "H"}
    settings = {name: given[letter] for name, letter in names.items()}
    kernel = GappedKmer(given["l"], given["k"], given["d"], **settings, both_strands=not given["R"])
    model = SVC(kernel=kernel, C=given["c"], tol=given["e"], class_weight={1: given["w"]})
    model.cache_size = given["m"] or "auto"
    with announcing_compilation(), using_threads(given["T"]):
        if folds:
            lsgkm.cross_validate(model, data, folds, only, given["r"], output)
        else:
            lsgkm.train(model, data, output)
    _report(given, output, f", with kernel type {given['t']}")


def predict(words: Sequence[str]) -> None:
    given, (data, model, output) = _parse(words, "gkmpredict", _SHARED, _FILES)
    check_output(output, data, model, name="output_file")
    with announcing_compilation(), using_threads(given["T"]):
        lsgkm.predict(data, model, output)
    _report(given, output)


def explain(words: Sequence[str]) -> None:
    given, (data, model, output) = _parse(words, "gkmexplain", _EXPLAIN, _FILES)
    check_output(output, data, model, name="output_file")
    with announcing_compilation(), using_threads(given["T"]):
        lsgkm.explain(data, model, given["m"], output)
    _report(given, output)


def _parse(
    words: Sequence[str], command: str, known: Mapping[str, Flag], files: str
) -> tuple[dict[str, Any], list[Path]]:
    """LS-GKM uses getopt, so a value may join its flag, and flags may follow the files."""
    if "--help" not in words:
        letters = "".join(letter + ":" * bool(flag.values) for letter, flag in known.items())
        try:
            options, names = getopt.gnu_getopt(list(words), letters)
        except getopt.GetoptError as error:
            raise ValueError(f"{command}: {error}. See widemargin {command} --help.") from None
        words = [word for option in options for word in option if word] + names
    return flags.parse(words, command, known, files)


def _report(given: dict[str, Any], output: Path, remark: str = "") -> None:
    if given["v"] >= 2:
        say(f"Wrote {output}{remark}.")
