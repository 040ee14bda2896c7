"""A verdict's sentences in the reader's language.

They are stored in English, as checks and the API give them. Each is read back into a form from
`locales/LANGUAGE.sentences.toml` and its values, so verdicts of any age are translated. Whatever
fits no form, such as a test's own message, is shown as it is.
"""

import re
from functools import cache

from kernelgate_dashboards.language import catalog

_LONGEST = 1000  # Matching a longer sentence could be slow.
_BETWEEN_SENTENCES = re.compile(r"(?<=:) (?=[A-Z])|(?<=\.) ")
_COUNTS = re.compile(r"[0-9,]+ [a-z -]+(, [0-9,]+ [a-z-]+)+")
_PLACEHOLDER = re.compile(r"\\\{(\w+)\\\}")


def _value(placeholder: re.Match[str]) -> str:
    name = placeholder[1]
    return f"(?P<{name}>{'[0-9][0-9.,e+%-]*' if name in ('n', 'm', 'k') else '.+?'})"


@cache
def _forms(language: str) -> list[tuple[re.Pattern[str], str]]:
    return [
        (re.compile(_PLACEHOLDER.sub(_value, re.escape(form).replace(r"\(s\)", "s?"))), translated)
        for form, translated in catalog(f"{language}.sentences").items()
    ]


def _phrase(language: str, text: str) -> str:
    if _COUNTS.fullmatch(text):
        return ", ".join(_phrase(language, count) for count in text.split(", "))
    for pattern, translated in _forms(language) if len(text) <= _LONGEST else ():
        if found := pattern.fullmatch(text):
            values = found.groupdict().items()
            return translated.format_map(
                {key: _phrase(language, part) if key.isupper() else part for key, part in values}
            )
    return text


def _sentence(language: str, text: str) -> str:
    body = text.removesuffix(".")
    translated = _phrase(language, body)
    return text if translated == body else translated + catalog(language)["."] * (body != text)


def translate(language: str, text: str) -> str:
    if language == "en":
        return text
    return " ".join(_sentence(language, sentence) for sentence in _BETWEEN_SENTENCES.split(text))
