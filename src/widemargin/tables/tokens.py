"""Cutting text into the tokens whose tf-idf a model learns from."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # With kana. One character says about as much as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer.
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_FLAG = "[\U0001f1e6-\U0001f1ff]{2}"
_EMOJI = "[\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
_EMOTICON = r"[:;]'?-?[()](?!\w)"
_LETTERS_ONLY = re.compile(rf"[{_IDEOGRAPHS}]|[^\W{_IDEOGRAPHS}]{{2,}}")


@cache
def _token() -> re.Pattern[str]:
    # \w leaves out combining marks, with which Indic scripts write their vowels.
    # Variation selectors, from U+FE00 on, only choose how an emoji is drawn.
    marks = "".join(c for c in map(chr, range(0xFE00)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W{_IDEOGRAPHS}{_UNSPACED}]"
    word = f"{letter}(?:{letter}+|[{marks}\u200c\u200d])+"
    return re.compile("|".join([word, f"[{_IDEOGRAPHS}]", _FLAG, _EMOJI, _EMOTICON]))


def tokens(text: str) -> list[str]:
    """Words of two letters or more, ideographs, emoji and emoticons.

    Scripts that put no spaces between words give their runs of two and three letters.
    """
    found = _token().findall(text)
    for run in _UNSPACED_RUN.findall(text):
        found += [run[i : i + size] for size in (2, 3) for i in range(len(run) - size + 1)]
    return found


def pattern_for(tokenizer: str, vocabulary: list[str]) -> str | None:
    """A regular expression that finds these tokens as ``tokenizer`` does, if there is one."""
    if tokenizer == "letters":
        return _LETTERS_ONLY.pattern
    return None if any(map(_UNSPACED_RUN.match, vocabulary)) else _token().pattern


# By the name that a model stores. A model must go on cutting text as it did in training.
TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "letters": _LETTERS_ONLY.findall,
    "words": tokens,
}
