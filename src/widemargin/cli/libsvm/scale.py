"""``svm-scale``."""

import sys
from collections.abc import Sequence

from widemargin.cli.libsvm import flags
from widemargin.cli.libsvm.flags import FILE, Flag
from widemargin.io.data.libsvm_text import parse_libsvm
from widemargin.io.data.output import check_output
from widemargin.io.foreign.ranges import Ranges, scaled_lines
from widemargin.io.streams import write_lines

_FLAGS = {
    "l": Flag("LOWER", "What each feature's minimum becomes", default=-1.0),
    "u": Flag("UPPER", "What its maximum becomes", default=1.0),
    "y": Flag("LOWER UPPER", "Scale the target too"),
    "s": Flag("FILE", "Save the ranges", FILE),
    "r": Flag("FILE", "Use ranges that were saved", FILE),
}


def run(words: Sequence[str]) -> None:
    options, (data,) = flags.parse(words, "svm-scale", _FLAGS, "data_file")
    if options["l"] >= options["u"] or (options["y"] and options["y"][0] >= options["y"][1]):
        raise ValueError("Each lower limit must be below its upper limit.")
    if options["s"] and options["r"]:
        raise ValueError("Give -s to save ranges or -r to use them, not both.")
    check_output(options["s"], data, name="-s")
    records = parse_libsvm(data)
    if options["r"]:
        ranges = Ranges.read(options["r"])
        ranges.warn_of_other_features(records.matrix, options["r"])
    else:
        ranges = Ranges.learn(records.matrix, options["l"], options["u"])
    if options["y"] and ranges.target is None:
        ranges = ranges.with_target(records.labels, *options["y"])
    lines = scaled_lines(ranges, records)
    if options["s"]:
        write_lines(options["s"], [ranges.text()])
    sys.stdout.writelines(lines)
