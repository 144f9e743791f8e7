"""A run's languages: from flags, which may give names or codes, or else from the corpus."""

import re
from dataclasses import dataclass

from babel import Locale

from translateeval.core.formats.codes import language_code
from translateeval.core.formats.corpus import Corpus
from translateeval.core.languages import language_name

UNDETERMINED = "und"


@dataclass(frozen=True)
class Language:
    code: str
    name: str


def choose_language(code: str | None, name: str | None) -> Language:
    """Each is found from the other where it is missing. A name may itself be a code."""
    typed_code = _short_code(name or "")
    code = code or _code_named(name or "") or typed_code or UNDETERMINED
    return Language(code, name if name and not typed_code else language_name(code))


def corpus_languages(
    corpus: Corpus, codes: tuple[str | None, str | None], names: tuple[str | None, str | None]
) -> tuple[Language, Language]:
    """The source and the target. `codes` and `names` are the user's, and come first."""
    pair = corpus.dataset.get("language_pair")
    header = corpus.dataset | (pair if isinstance(pair, dict) else {})
    own_codes = (corpus.source_language, corpus.target_language)
    found = []
    for side, code, own_code, name in zip(
        ("source", "target"), codes, own_codes, names, strict=True
    ):
        own_name = header.get(f"{side}_name") or header.get(f"{side}_language")
        if not (name or code) and isinstance(own_name, str):
            name = own_name
        found.append(choose_language(code or own_code, name))
    source, target = found
    if target.code == UNDETERMINED and _is_chinese(corpus):
        target = choose_language("zh", names[1])
    return source, target


def _short_code(text: str) -> str | None:
    # "Lao" is a name and "lao" a code; "Khmer" only has the shape of a code.
    looks_like_code = re.fullmatch(r"([a-z]{2,3}|[A-Z]{2,3})([-_]\w+)*", text)
    return language_code(text) if looks_like_code else None


def _code_named(name: str) -> str | None:
    wanted = name.strip().casefold()
    codes = (
        str(code).lower()
        for locale in ("en", "zh")
        for code, known in Locale(locale).languages.items()
        if known.casefold() == wanted
    )
    return min(codes, key=len, default=None) if wanted else None


def _is_chinese(corpus: Corpus) -> bool:
    """Whether the references are mostly Han characters, with hardly any kana."""
    text = "".join(reference for entry in corpus.entries[:200] for reference in entry.references)
    han, kana = (len(re.findall(letters, text)) for letters in ("[一-鿿]", "[ぁ-ヿ]"))
    return han > len(text) / 3 and kana < han / 20
