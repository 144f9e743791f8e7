"""From the flags of `run` to a plan."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from translateeval.cli.client import Api
from translateeval.cli.method_setup import checked_plugin, run_config
from translateeval.cli.output import CommandError, note, warn
from translateeval.cli.recording import fetch_testset
from translateeval.core.formats.corpus import read_aligned_corpus, read_corpus
from translateeval.core.formats.limits import Limits as FileLimits
from translateeval.core.formats.text import File, text_lines
from translateeval.core.methods.cards import parse_card
from translateeval.harness.entries import Testset, from_corpus, select
from translateeval.harness.gateway import GatewayRules
from translateeval.harness.limits import Limits
from translateeval.harness.llm import COACHED_LLM, RAW_LLM, LlmMethod
from translateeval.harness.pairs import UNDETERMINED, Language, choose_language, corpus_languages
from translateeval.harness.plans import Plan, Sandbox, require_sandbox
from translateeval.harness.plugins import CARD, Plugin, read_document
from translateeval.harness.process import find_interpreter
from translateeval.local.home import Home

Flags = Mapping[str, Any]


def choose_method(flags: Flags) -> Plugin | LlmMethod:
    name = flags["method"]
    if name not in (RAW_LLM, COACHED_LLM):
        if not Path(name).is_dir():
            raise click.BadParameter(f"{name} is no folder, nor {RAW_LLM}", param_hint="--method")
        plugin = checked_plugin(Path(name), flags["method_card"])
        if CARD in plugin.folder.files and not flags["method_card"]:
            note(f"To attach the method's card, add --method-card {Path(name, CARD)}")
        return plugin
    if not (flags["model"] and flags["base_url"]):
        raise click.UsageError(f"{name} needs -m and --base-url. For a plugin, give --method DIR.")
    coaching = ""
    if path := flags["coaching_file"]:
        lines = text_lines(File(str(path), path), FileLimits())
        coaching = "\n".join(line for _, line in lines).strip()
    if not coaching and (path or name == COACHED_LLM):
        raise click.UsageError(f"{COACHED_LLM} needs a --coaching-file with some text in it.")
    return LlmMethod(coaching, flags["max_tokens"], flags["extra_body"])


def make_plan(method: Plugin | LlmMethod, flags: Flags, api: Api | None) -> Plan:
    """`api` is needed for `--dataset` alone."""
    testset, source, target = _read_testset(flags, api)
    ids = [each.strip() for each in flags["ids"].split(",") if each.strip()]
    testset = select(testset, part=flags["subset"], ids=ids)
    if len(testset.languages) > 1:
        source = Language("", "")
    elif testset.languages != [source.code]:
        source = choose_language(testset.languages[0], flags["source_lang"])
    if UNDETERMINED in (source.code, target.code):
        warn("The corpus does not name both of its languages. Give them as in -l khm-zh.")
    config = replace(
        run_config(method, flags, source, target),
        source_field=flags["source_field"] or "source",
        target_field=flags["target_field"] or "reference",
        target_lang_code=flags["target_lang_code"],
        concurrency=flags["concurrency"] or 8,
    )
    output = flags["output"].resolve()
    if isinstance(method, Plugin) and output == method.folder.path:
        raise click.BadParameter("it cannot be the method's own folder", param_hint="-o")
    # One batch more than its calls need keeps raw-llm's slots full past a slow call.
    built_in_batches = config.concurrency // config.batch_size + 2
    return Plan(
        method=method,
        config=config,
        testset=testset,
        output=output,
        python=find_interpreter(flags["python"]),
        batches_at_once=(
            built_in_batches if isinstance(method, LlmMethod) else flags["concurrency"] or 1
        ),
        timeout=flags["timeout"],
        accept_errors=flags["accept_errors"],
        sandbox=_sandbox(require_sandbox(method), flags) if flags["sandbox"] else None,
        card=parse_card(read_document(flags["method_card"])) if flags["method_card"] else None,
        api_key=flags["api_key"],
    )


def _read_testset(flags: Flags, api: Api | None) -> tuple[Testset, Language, Language]:
    names = flags["source_lang"], flags["target_lang"]
    if api and flags["dataset"]:
        testset = fetch_testset(api, flags["dataset"])
        source = choose_language(testset.languages[0], names[0])
        return testset, source, choose_language(testset.target_language, names[1])
    if path := flags["corpus"]:
        corpus = read_corpus(
            path, source_field=flags["source_field"], target_field=flags["target_field"]
        )
    else:
        path = flags["source_file"]
        corpus = read_aligned_corpus(path, flags["reference_file"])
    codes = flags["languages"] or (None, flags["target_lang_code"].lower() or None)
    source, target = corpus_languages(corpus, codes, names)
    testset = from_corpus(corpus, path, source_language=source.code, target_language=target.code)
    return testset, source, target


def _sandbox(plugin: Plugin, flags: Flags) -> Sandbox:
    gateway = None
    if plugin.audit.dependency_class == "A1":
        models = tuple(dict.fromkeys(filter(None, [flags["model"], *flags["allow_model"]])))
        if not (models and flags["base_url"]):
            raise CommandError(
                "A method of class A1 runs through the gateway. Name the model with -m, and with "
                "--base-url the server that may see the source sentences."
            )
        gateway = GatewayRules(models, flags["token_budget"])
    home = Home.current()
    files = [flags["corpus"], flags["source_file"], *flags["reference_file"], flags["output"]]
    return Sandbox(
        Limits(flags["time_limit"], flags["memory_limit"], flags["output_limit"]),
        (home.path, home.import_dir, *filter(None, files)),
        gateway,
    )
