"""The languages of the pages. Text that a catalog lacks is shown as it is."""

import tomllib
from functools import cache
from pathlib import Path

LANGUAGES = {"en": "English", "zh": "中文"}


@cache
def catalog(language: str) -> dict[str, str]:
    path = Path(__file__).parent / "locales" / f"{language}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def preferred(accept_language: str) -> str:
    """Browsers list their languages in order of preference."""
    asked = (part.strip()[:2].lower() for part in accept_language.split(","))
    return next((language for language in asked if language in LANGUAGES), "en")
