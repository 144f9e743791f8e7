"""Line-aligned text: which file is which, and their lines as rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from translateeval.core.formats.codes import (
    NameClues,
    base_language,
    is_same_writing,
    name_clues,
    name_pattern,
)
from translateeval.core.formats.faults import Fault, FileError, listed
from translateeval.core.formats.json_rows import Row
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.text import File, count_lines, text_lines
from translateeval.core.messages import Message

# Stands for the language of a source file until the user gives it.
UNKNOWN = ""


@dataclass(frozen=True)
class Layout:
    """File names by source language. A language's first reference is its main one.

    `unsettled` holds, for a language without references, the files that could be one.
    """

    sources: dict[str, str]
    references: dict[str, tuple[str, ...]]
    unsettled: dict[str, tuple[str, ...]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    warnings: list[Fault] = field(default_factory=list)


def aligned_rows(files: Sequence[File], limits: Limits) -> Iterator[Row]:
    """Line n of every file, by file name. Raises FileError if the files differ in length."""
    names = [file.name for file in files]
    readers = [text_lines(file, limits) for file in files]
    try:
        for lines in zip(*readers, strict=True):
            yield lines[0][0], {name: text for name, (_, text) in zip(names, lines, strict=True)}
    except ValueError:
        counts = [count_lines(file, limits) for file in files]
        other = next(index for index, count in enumerate(counts) if count != counts[0])
        message = Message(
            "%(file)s has %(count)s lines, but %(other)s has %(other_count)s. They must be "
            "equal; a blank line counts as a line.",
            file=names[0],
            count=counts[0],
            other=names[other],
            other_count=counts[other],
        )
        raise FileError("line_counts", message) from None


def find_layout(
    names: Sequence[str],
    *,
    source_language: str | None,
    target_language: str,
    sources: Mapping[str, str],
    references: Mapping[str, tuple[str, ...]] | tuple[str, ...],
) -> Layout:
    """Take the files that the user named, and tell the others from their names."""
    named = references if isinstance(references, tuple) else sum(references.values(), ())
    free = [name for name in names if name not in (*named, *sources.values())]
    clues = {name: name_clues(name, target_language) for name in free}
    usable = [name for name in free if not clues[name].says_output]
    found = dict(sources) or _find_sources(usable, source_language, target_language)
    found = dict(sorted(found.items()))
    unsettled: dict[str, tuple[str, ...]] = {}
    if not references:
        others = {name: clues[name] for name in usable if name not in found.values()}
        references, unsettled = _find_references(others, found, target_language)
    elif isinstance(references, tuple):
        references = dict.fromkeys(found, references)
    chosen = {language: references.get(language, ()) for language in found}
    if sources:
        return Layout(found, chosen, unsettled)
    used = {*found.values(), *(name for group in chosen.values() for name in group)}
    left_out = [name for name in free if name not in used]
    warnings = _unlike_names(list(found.values()), target_language)
    return Layout(found, chosen, unsettled, left_out, warnings)


def _find_sources(names: Sequence[str], language: str | None, target: str) -> dict[str, str]:
    by_language = defaultdict(list)
    for name in names:
        clues = name_clues(name, target)
        if clues.code and base_language(clues.code) != base_language(target):
            by_language[clues.code].append((not clues.says_source, len(name), name))
        elif clues.says_source and not clues.code:
            by_language[clues.pair_source or UNKNOWN].append((False, len(name), name))
    # NTREX has a second translation of some languages, under a longer name.
    found = {code: min(ranked)[-1] for code, ranked in by_language.items()}
    if language and len(found) == 1:
        return {language: next(iter(found.values()))}
    if language and (same := [code for code in found if code and is_same_writing(code, language)]):
        return {language: found[language if language in same else same[0]]}
    return found


def _find_references(
    clues: Mapping[str, NameClues], sources: Mapping[str, str], target: str
) -> tuple[dict[str, tuple[str, ...]], dict[str, tuple[str, ...]]]:
    """The references by language, and the candidates where the user must choose among them."""
    by_pair = defaultdict(list)
    for name, clue in clues.items():
        is_named = clue.says_reference or clue.says_translation
        if is_same_writing(clue.code, target) if clue.code else is_named:
            by_pair[clue.pair_source].append(name)
    shared = by_pair.pop(None, [])
    found, unsettled = {}, {}
    for language, source in sources.items():
        pair = name_clues(source, target).pair_source or language
        own = by_pair.get(pair, [])
        if len(sources) == 1:
            codes = [code for code in by_pair if code and is_same_writing(code, pair)]
            alike = [name for code in codes for name in by_pair[code]]
            own = sorted((own or alike) + shared)
        names = _likeliest(own or shared, clues, target)
        # Several unpaired files could each belong to another source.
        if len(names) < 2 or (own and clues[names[0]].says_reference):
            found[language] = names
        else:
            unsettled[language] = names
    return found, unsettled


def _likeliest(names: list[str], clues: Mapping[str, NameClues], target: str) -> tuple[str, ...]:
    names = [name for name in names if clues[name].says_reference] or names
    if any(clues[name].code == target for name in names):
        names = [name for name in names if clues[name].code in (target, None)]
    return tuple(names)


def _unlike_names(sources: Sequence[str], target: str) -> list[Fault]:
    """Any short word looks like a language code, so `gpt.txt` passes for a source."""
    patterns = {name: name_pattern(name, target) for name in sources}
    counts = Counter(patterns.values())
    if len(counts) < 2:
        return []
    rarest_first = sorted(sources, key=lambda name: counts[patterns[name]])
    message = Message(
        "Each of these files was read as a source language, but they are not named alike: "
        '%(files)s. If one is something else, remove it or choose the "sources".',
        files=listed(rarest_first, 10),
    )
    return [Fault("unlike_sources", message, facts={"files": rarest_first})]
