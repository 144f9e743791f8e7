"""The numbers that a sentence states, however it writes them."""

import re

_DIGITS = dict(
    zip("零〇一二两兩三四五六七八九", (0, 0, 1, 2, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True)
)
_PLACES = {"十": 10, "百": 100, "千": 1000}
_MYRIADS = {"万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_SCALES = _PLACES | _MYRIADS

_FIGURE = re.compile(
    r"(\d{1,18}(?:[.,，٫٬ \u00a0\u202f]\d{3}(?!\d)){0,5}(?:[.,٫]\d{1,9})?)"
    r"\s?多?([百千]?[万萬亿億]{0,2})"
)
_SPELLED = re.compile(f"[{''.join(_DIGITS | _SCALES)}]{{1,24}}")
_GROUPS = re.compile(r"\d+")


def all_numbers(text: str) -> set[float]:
    """Every value that the text could be said to hold; `1,2,3` may be a list."""
    groups = {float(group) for group in _GROUPS.findall(text)}
    return groups.union(spelled_numbers(text), *figures(text))


def significant_digits(value: float) -> str:
    """What 1.5, 150 and 0.015 have in common."""
    return f"{value:f}".replace(".", "").strip("0")


def figures(text: str) -> list[set[float]]:
    """For each number written in digits of any script, the values it may stand for.

    `1,500` is 1500 in English and 1.5 in German; `1.5万` is 15000.
    """
    return [_readings(number, scale) for number, scale in _FIGURE.findall(text)]


def _readings(number: str, scale: str) -> set[float]:
    groups = _GROUPS.findall(number)
    values = {float(groups[0])}
    if len(groups) > 1:
        values = {float(f"{''.join(groups[:-1])}.{groups[-1]}")}
        if len(groups[-1]) == 3:
            values.add(float("".join(groups)))
    factor = 1
    for character in scale:
        factor *= _SCALES[character]
    return {round(value * factor, 6) for value in values}


def spelled_numbers(text: str) -> set[float]:
    """The whole numbers written in Chinese numerals, such as 二十三 and 二〇一八."""
    return {_spelled(numeral) for numeral in _SPELLED.findall(text)}


def _spelled(numeral: str) -> int:
    total = section = digits = 0
    for character in numeral:
        if character in _DIGITS:
            digits = digits * 10 + _DIGITS[character]
        elif character in _PLACES:
            section, digits = section + (digits or 1) * _PLACES[character], 0
        else:
            total, section, digits = total + (section + digits) * _MYRIADS[character], 0, 0
    return total + section + digits
