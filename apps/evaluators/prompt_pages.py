"""The pages that list, write and delete prompts."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.accounts.roles import current_user
from apps.evaluators import prompts, selectors
from apps.evaluators.forms import PromptForm, VersionForm
from apps.evaluators.models import Prompt, PromptVersion
from translateeval.core.judge.builtin_prompt import PROMPT
from translateeval.core.judge.prompts import PLACEHOLDERS, PromptText
from translateeval.core.messages import InputError
from translateeval.web.messages import translate


def prompt_list(request: HttpRequest) -> HttpResponse:
    return render(request, "evaluators/prompts.html", {"prompts": selectors.prompts()})


def new_prompt(request: HttpRequest) -> HttpResponse:
    form = PromptForm(request.POST or None, initial=_templates(PROMPT))
    if form.is_valid():
        try:
            prompt = prompts.create_prompt(**form.cleaned_data, user=current_user(request))
            return _saved(request, prompt.versions.get())
        except InputError as error:
            form.refuse(error)
    return _editor(request, {"form": form})


def prompt_detail(request: HttpRequest, id: UUID) -> HttpResponse:
    """The editor starts from the version numbered in `?copy=`, or else from the newest."""
    prompt = get_object_or_404(selectors.prompts(), pk=id)
    versions: list[Any] = list(prompt.versions.all())
    wanted = [version for version in versions if str(version.number) == request.GET.get("copy")]
    base = next(iter(wanted or versions), None)
    form = VersionForm(request.POST or None, initial=_templates(base.text if base else PROMPT))
    if form.is_valid():
        try:
            user = current_user(request)
            version = prompts.add_version(prompt=prompt, **form.cleaned_data, user=user)
            return _saved(request, version)
        except InputError as error:
            form.refuse(error)
    is_used = any(version.job_count for version in versions)
    context = {"prompt": prompt, "versions": versions, "base": base, "is_used": is_used}
    return _editor(request, context | {"form": form})


@require_POST
def delete_prompt(request: HttpRequest, id: UUID) -> HttpResponse:
    prompts.delete_unused(target=get_object_or_404(Prompt, pk=id))
    messages.success(request, _("The prompt is deleted."))
    return redirect("prompts")


@require_POST
def delete_version(request: HttpRequest, id: UUID) -> HttpResponse:
    version = get_object_or_404(PromptVersion, pk=id)
    prompts.delete_unused(target=version)
    messages.success(request, _("The version is deleted."))
    return redirect("prompt", version.prompt_id)


def _templates(text: PromptText) -> dict[str, str]:
    return {"system_template": text.system, "user_template": text.user}


def _editor(request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
    placeholders = [(f"{{{name}}}", meaning) for name, meaning in PLACEHOLDERS.items()]
    return render(request, "evaluators/prompt.html", context | {"placeholders": placeholders})


def _saved(request: HttpRequest, version: PromptVersion) -> HttpResponse:
    messages.success(request, _("Saved as version %(label)s.") % {"label": version.label})
    for warning in version.text.warnings():
        messages.warning(request, str(translate(warning)))
    return redirect("prompt", version.prompt_id)
