"""The part of the form that says which column or file is which, over a preview."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

ROLES = {
    "sample_id": _("Sample id"),
    "source_language": _("Source language"),
    "source_text": _("Source"),
    "reference": _("Reference"),
    "extra_references": _("Further references"),
    "translation": _("Translation"),
    "predicted_language": _("Predicted language"),
}

Preview = Mapping[str, Any]


def column_roles(preview: Preview) -> list[tuple[str, str]]:
    """Each column with the field that it is read as, if any."""
    fields = {name: field for field, names in preview["mapping"].items() for name in names}
    return [(column, fields.get(column, "")) for column in preview["columns"]]


def file_roles(preview: Preview) -> list[tuple[str, str, str]]:
    """Each line-aligned file with its role and language. A shared reference has no language."""
    sources = {name: language for language, name in preview["sources"].items()}
    roles = []
    for name in preview["files"]:
        users = [language for language, names in preview["references"].items() if name in names]
        if name in sources:
            roles.append((name, "source", sources[name]))
        elif users:
            roles.append((name, "reference", users[0] if len(users) < len(sources) else ""))
        else:
            roles.append((name, "", ""))
    return roles


def with_mapping(manifest: dict[str, Any], preview: Preview | None, posted: QueryDict) -> dict:
    """The manifest with what the user changed. What was left alone is still found out anew."""
    table = {
        "file": posted.get("file") or None,
        "sheet": posted.get("sheet") or None,
        "header_row": _whole_number(posted.get("header_row", "")),
        "quoted": {"true": True, "false": False}.get(posted.get("quoted", "")),
    }
    if changed := {
        key: table[key] for key in table if key in posted and table[key] != manifest.get(key)
    }:
        # Another table has other columns.
        return {**manifest, **changed, "columns": None}
    if preview and "files" in preview:
        return {**manifest, **_chosen_files(manifest, preview, posted)}
    if preview:
        return {**manifest, "columns": _chosen_columns(manifest, preview, posted) or None}
    return manifest


def _chosen_columns(manifest: Mapping[str, Any], preview: Preview, posted: QueryDict) -> dict:
    earlier = manifest.get("columns")
    choice = dict(earlier) if isinstance(earlier, dict) else {}
    roles = list(zip(preview["columns"], posted.getlist("role"), strict=False))
    for field, shown in preview["mapping"].items() if roles else ():
        columns = [column for column, role in roles if role == field]
        if set(columns) != set(shown):
            choice[field] = columns
        elif field in choice:
            choice[field] = shown
    return choice


def _chosen_files(manifest: Mapping[str, Any], preview: Preview, posted: QueryDict) -> dict:
    languages = [language.strip().lower() for language in posted.getlist("language")]
    roles = list(zip(preview["files"], posted.getlist("role"), languages, strict=False))
    if not roles or roles == file_roles(preview):
        # Validation may not have reached an earlier choice that is now taken back.
        shown = {"sources": preview["sources"], "references": preview["references"]}
        return shown if manifest.get("sources") else {}
    sources = {}
    references = defaultdict(list)
    for name, role, language in roles:
        if role == "source":
            code = language or manifest.get("source_language") or ""
            # A second file for one language must be refused, not dropped.
            sources[f"{code} ({name})" if code in sources else code] = name
        elif role == "reference":
            references[language].append(name)
    return {
        "sources": sources,
        "references": {code: references[code] + references[""] for code in sources if code},
    }


def _whole_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None
