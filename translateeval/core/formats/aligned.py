"""Line-aligned text: which file is which, and their lines as rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from translateeval.core.formats.codes import base_language, is_same_writing, name_clues
from translateeval.core.formats.faults import Fault, FileError, listed
from translateeval.core.formats.json_rows import Row
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.text import File, count_lines, text_lines
from translateeval.core.messages import Message

# Stands for the language of a source file until the user gives it.
UNKNOWN = ""


@dataclass(frozen=True)
class Layout:
    """File names by source language. A language's first reference is its main one."""

    sources: dict[str, str]
    references: dict[str, tuple[str, ...]]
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
    found = dict(sources) or _find_sources(free, source_language, target_language)
    free = [name for name in free if name not in found.values()]
    if not references:
        references = _find_references(free, list(found), target_language)
    elif isinstance(references, tuple):
        references = dict.fromkeys(found, references)
    chosen = {language: references.get(language, ()) for language in sorted(found)}
    used = {name for group in chosen.values() for name in group}
    left_out = [name for name in free if name not in used]
    warnings = [_left_out(left_out)] if left_out and not sources else []
    return Layout(dict(sorted(found.items())), chosen, warnings)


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
    names: Sequence[str], languages: Sequence[str], target: str
) -> dict[str, tuple[str, ...]]:
    clues = {name: name_clues(name, target) for name in names}
    exact = [name for name in names if clues[name].code == target]
    candidates = exact or [
        name
        for name, clue in clues.items()
        if (is_same_writing(clue.code, target) if clue.code else clue.says_reference)
    ]
    if len(languages) == 1:
        return {languages[0]: tuple(candidates)}
    found = {}
    shared = [name for name in candidates if not clues[name].pair_source]
    for language in languages:
        own = [name for name in candidates if clues[name].pair_source == language]
        # Several unpaired files could each belong to another source: the user must say.
        found[language] = tuple(own or (shared if len(shared) == 1 else ()))
    return found


def _left_out(names: Sequence[str]) -> Fault:
    message = Message(
        "Left out, as neither a source nor a reference in the target language's script: %(files)s.",
        files=listed(names),
    )
    return Fault("files_left_out", message, facts={"files": list(names)})
