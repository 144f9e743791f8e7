"""Names of language codes, from CLDR. They are for display only: codes are stored as typed."""

import re
from functools import cache, lru_cache

from babel import Locale
from babel.core import get_global

# CLDR lists these as aliases, but under the other code they would lose their own name.
_DISTINCT = {"tl": "tl", "tgl": "tl", "sh": "sh", "hbs": "sh", "tw": "tw", "twi": "tw", "no": "no"}


@cache
def _locale(interface: str) -> Locale:
    return Locale("zh" if interface.startswith("zh") else "en")


def _standard(language: str) -> str:
    """CLDR's code for it, with a region if it stands for a variety: Dari, `prs`, is `fa_AF`."""
    return str(_DISTINCT.get(language) or get_global("language_aliases").get(language, language))


def language_tag(code: str) -> str:
    """The BCP 47 form for a `lang` attribute: `khm_khmr` is `km-khmr`."""
    language, *rest = re.split("[-_]", code.lower())
    return "-".join([_standard(language).split("_")[0], *rest])


@lru_cache(maxsize=4096)
def language_name(code: str, interface: str = "en") -> str:
    """The name in English or Chinese, with any region or unusual script. Else the code itself."""
    locale = _locale(interface)
    language, *rest = language_tag(code).split("-")
    variety = _standard(re.split("[-_]", code.lower())[0])
    name = locale.languages.get(variety) or locale.languages.get(language)
    if name is None:
        return code
    usual_script = get_global("likely_subtags").get(language, "").lower().split("_")[1:2]
    details = [
        locale.scripts.get(part.title()) or locale.territories.get(part.upper()) or part
        for part in rest
        if [part] != usual_script or language == "zh"
    ]
    if not details:
        return str(name)
    if locale.language == "zh":
        return f"{name}（{'，'.join(details)}）"
    return f"{name} ({', '.join(details)})"


def matching_codes(codes: list[str], typed: str) -> list[str]:
    """The code that was typed or, failing that, those whose code or name contains it."""
    typed = typed.strip().lower()
    if typed in codes:
        return [typed]
    return [
        code
        for code in codes
        if any(typed in n.lower() for n in (code, language_name(code), language_name(code, "zh")))
    ]
