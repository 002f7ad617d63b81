"""Normalize survey answers, and look them up in the phrase lists of `answers.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Hashable
from functools import cache
from importlib import resources


def is_yes(label: Hashable) -> bool:
    """Return whether `label` is the word "yes" in a supported language."""
    return normalize_label(label) in load_phrases("yes")


def is_no(label: Hashable) -> bool:
    """Return whether `label` is the word "no" in a supported language."""
    return normalize_label(label) in load_phrases("no")


def normalize_label(label: Hashable) -> str:
    """Return the lower-case words of `label`, without accents, punctuation or an outer number."""
    text = re.sub("['’]", "", str(label).casefold())
    if not text.isascii():
        text = "".join(
            character
            for character in unicodedata.normalize("NFKD", text)
            if not unicodedata.combining(character)
        )
    words = re.search(r"[^\W\d](.*[^\W\d])?", text, re.DOTALL)
    return " ".join(re.findall(r"[^\W_]+", words[0])) if words else ""


@cache
def load_phrases(key: str) -> frozenset[str]:
    """Return the normalized phrases under `key`, in all languages."""
    text = resources.files(__package__).joinpath("answers.toml").read_text(encoding="utf-8")
    languages = tomllib.loads(text).values()
    return frozenset(normalize_label(phrase) for language in languages for phrase in language[key])
