"""Flags that several commands share. Those of imports arrive as parts of the manifest."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from translateeval.cli.client import Command

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
INFERENCE_FIELDS = (
    *("platform", "mode", "device", "precision", "sdk", "sdk_version"),
    *("code_revision", "decoding", "detects_language"),
)
PATH_HELP = (
    "PATH is JSONL, JSON, CSV, TSV, XLSX or line-aligned text, gzipped or not, "
    "or a folder or ZIP of them."
)

dry_run_option = click.option("--dry-run", is_flag=True, help="Validate, and import nothing.")


class LanguagePair(click.ParamType):
    """`en-zh`, `eng_Latn-zho_Hans`, `en-zh-TW`; with a colon where hyphens leave doubt."""

    name = "SRC-TGT"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        if ":" in value:
            parts = value.split(":")
        elif value.count("-") == 1:
            parts = value.split("-")
        else:
            parts = re.split(r"-(?=[a-z]{2,3}(?:[-_]|$))", value)
        if len(parts) != 2 or not all(parts):
            self.fail("write a source and a target, such as en-zh or pt-br:zh-tw", param, ctx)
        return parts[0].lower(), parts[1].lower()


class PositiveNumber(click.types.FloatParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not 0 < number < math.inf:
            self.fail("it must be a number above 0", param, ctx)
        return number


def finite(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("it must be a finite number")
    return value


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _assignments(texts: Sequence[str]) -> list[tuple[str, str]]:
    if bare := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f'"{bare[0]}" has no "=".')
    return [(text.partition("=")[0].strip(), text.partition("=")[2]) for text in texts]


def _columns(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> Any:
    columns: dict[str, list[str]] = {}
    for field, name in _assignments(texts):
        columns.setdefault(field, []).extend([name] if name else [])
    return {field: names or None for field, names in columns.items()} or None


def _decoding(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> Any:
    return {name: _typed(value) for name, value in _assignments(texts)} or None


def _typed(text: str) -> Any:
    """`4` and `true` as JSON reads them; any other word as text."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return text


def table_options(fields: str) -> Callable[[Command], Command]:
    return options(
        click.option(
            "--column",
            "columns",
            multiple=True,
            metavar="FIELD=NAME",
            callback=_columns,
            help=f"The column that holds a field: {fields}. An empty NAME means none.",
        ),
        click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
        click.option(
            "--header-row",
            type=click.IntRange(min=0),
            metavar="N",
            help="The row with the column names. With 0, the columns are A, B and so on.",
        ),
        click.option(
            "--quoted/--unquoted",
            default=None,
            help="Whether a TSV file wraps cells in quotes, as Excel does.",
        ),
    )


budget_options = options(
    click.option(
        "--budget-tokens",
        type=click.IntRange(min=1),
        metavar="N",
        help="Stop each judge at this many tokens.",
    ),
    click.option(
        "--budget-cost",
        type=PositiveNumber(),
        metavar="AMOUNT",
        help="Stop each judge at this cost, in its currency.",
    ),
)
run_options = options(
    click.option("--model", "model_family", help="The model's family, such as qwen3-0.6b."),
    click.option("--model-version", help="The model's version."),
    click.option("--notes", "model_notes", help="Notes on the run."),
    click.option("--platform", help="The inference platform."),
    click.option("--device", help="The device."),
    click.option("--precision", help="The precision, such as bf16 or int4."),
    click.option("--mode", help="The inference mode."),
    click.option("--sdk", help="The inference SDK."),
    click.option("--sdk-version", help="Its version."),
    click.option("--code-revision", help="The commit of the inference code."),
    click.option(
        "--decoding",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_decoding,
        help="A decoding setting, such as beam_size=4. May repeat.",
    ),
    click.option(
        "--allow-blank",
        is_flag=True,
        default=None,
        help="Keep blank translations, and score them as empty output.",
    ),
)


def run_manifest(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags that are named as the fields of result_info.json, in that file's shape."""
    inference = {name: value for name, value in flags.items() if name in INFERENCE_FIELDS}
    return {name: flags[name] for name in flags.keys() - inference.keys()} | {
        "inference": inference
    }
