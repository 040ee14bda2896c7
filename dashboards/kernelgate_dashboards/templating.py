"""The Jinja environment of each language."""

import hashlib
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from kernelgate_dashboards import addresses, plots, sentences, wording
from kernelgate_dashboards.language import LANGUAGES, catalog

STATIC = Path(__file__).parent / "static"
TEMPLATES = Path(__file__).parent / "templates"


@cache
def _asset(name: str) -> str:
    """The address changes with the content, so an upgrade never meets a cached old file."""
    return f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10]}"


@cache
def environment(language: str) -> Environment:
    words = catalog(language)

    def translate(text: str) -> str:
        return words.get(text, text)

    def translate_plural(one: str, many: str, count: int) -> str:
        return words.get(many, one if count == 1 else many)

    jinja = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        extensions=["jinja2.ext.i18n"],
    )
    jinja.install_gettext_callables(translate, translate_plural, newstyle=True)  # type: ignore[attr-defined]
    jinja.globals.update(url=addresses.url, asset=_asset, languages=LANGUAGES, trend=plots.trend)
    jinja.filters.update(
        # `word` is for text that is chosen at run time, such as a state. Unlike `_`, it is escaped.
        word=translate,
        sentences=partial(sentences.translate, language),
        ago=partial(wording.ago, translate),
        duration=partial(wording.duration, translate),
        elapsed=partial(wording.elapsed, translate),
        size=wording.size,
        percent=wording.percent,
        number=wording.count,
    )
    return jinja
