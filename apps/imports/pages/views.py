from functools import partial
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from apps.accounts.models import Role
from apps.accounts.roles import current_user, require_role
from apps.imports.commits import translations_of
from apps.imports.configuration import limits
from apps.imports.deriving import publish_derived
from apps.imports.jobs import all_jobs, job_under_way, queue_commit
from apps.imports.models import CommitJob, Kind, Report, Upload
from apps.imports.pages.context import form_context, option_lists, report_context
from apps.imports.pages.details import with_details
from apps.imports.pages.mapping import with_mapping
from apps.imports.pages.versions import entry_for, with_versions
from apps.imports.uploads import may_give_paths, require_access
from apps.imports.validation import validate
from apps.runs.judging.forecast import forecast
from apps.runs.judging.picker import forecast_reply, selection_data
from apps.runs.selection import resolve_selection
from translateeval.core.formats.staging import upload_too_large
from translateeval.core.messages import InputError


@require_GET
def start(request: HttpRequest, kind: str) -> HttpResponse:
    user = current_user(request)
    require_role(user, Role.EDITOR)
    context = {
        "kind": kind,
        "max_bytes": limits().upload_bytes,
        "too_large": upload_too_large(limits()).message,
        "may_give_paths": may_give_paths(user),
    }
    return render(request, "imports/start.html", context)


@require_http_methods(["GET", "POST"])
def form(request: HttpRequest, kind: str, id: UUID) -> HttpResponse:
    """A report's form. Posting it validates once more and, if that passes, commits."""
    report = get_object_or_404(Report, pk=id, upload__kind=kind)
    require_role(current_user(request), Role.EDITOR)
    problem = None
    if request.method == "POST" and not job_under_way(report.upload):
        try:
            report = _validated(request, report)
            return redirect(
                _derive(request, report) if "derive" in request.POST else _commit(request, report)
            )
        except InputError as error:
            problem = error.message
    if job := job_under_way(report.upload):
        if request.method == "POST" or not job.is_active:
            return redirect(job)
        return render(request, "imports/committing.html", {"job": job})
    require_access(report.upload, current_user(request))
    context = {"problem": problem, "job": all_jobs().filter(report=report).first()}
    return render(request, "imports/form.html", form_context(report, request.GET) | context)


@require_POST
def check(request: HttpRequest, id: UUID) -> HttpResponse:
    """Validates the form as it stands."""
    report = _validated(request, get_object_or_404(Report, pk=id))
    return render(request, "imports/checked.html", report_context(report))


@require_POST
def estimate(request: HttpRequest, id: UUID) -> HttpResponse:
    report = _shown(request, get_object_or_404(Report, pk=id, upload__kind=Kind.SUBMISSION))
    require_access(report.upload, current_user(request))
    if report.status != Report.Status.VALIDATED:
        return HttpResponse()
    return forecast_reply(request, partial(forecast, translations_of(report)))


@require_GET
def options(request: HttpRequest) -> HttpResponse:
    return render(request, "imports/option_lists.html", option_lists(Kind.SUBMISSION))


@require_GET
def progress(request: HttpRequest) -> HttpResponse:
    return render(request, "imports/header.html", {"is_update": True})


@require_GET
def job_state(request: HttpRequest, id: UUID) -> HttpResponse:
    job = get_object_or_404(all_jobs(), pk=id)
    if job.is_active:
        return render(request, "imports/job_state.html", {"job": job})
    return HttpResponseClientRedirect(job.get_absolute_url())


@require_POST
def retry(request: HttpRequest, id: UUID) -> HttpResponse:
    job = get_object_or_404(CommitJob, pk=id)
    require_access(job.report.upload, current_user(request))
    return redirect(_queue_once(request, job.report, {}))


def _shown(request: HttpRequest, report: Report) -> Report:
    """The report that the posted form last showed, which moves on at each validation."""
    try:
        return report.upload.reports.get(pk=request.POST.get("report", report.pk))
    except (Report.DoesNotExist, ValidationError):
        raise Http404 from None


def _validated(request: HttpRequest, report: Report) -> Report:
    shown, posted = _shown(request, report), request.POST
    manifest = with_details(shown.kind, shown.given, posted)
    manifest = with_mapping(manifest, shown.content.get("preview"), posted)
    if shown.kind == Kind.SUBMISSION:
        manifest = with_versions(manifest, shown, posted)
    return validate(earlier=shown, manifest=manifest, user=current_user(request))


def _commit(request: HttpRequest, report: Report) -> Report:
    selection: dict[str, Any] = {}
    if report.kind == Kind.SUBMISSION and report.status == Report.Status.VALIDATED:
        selection = selection_data(request.POST)
        resolve_selection(selection)
    return _queue_once(request, report, selection)


def _queue_once(request: HttpRequest, report: Report, selection: dict[str, Any]) -> Report:
    """The report that is being committed: this one, unless another of its upload already is."""
    with transaction.atomic():
        # A form that is sent twice makes two reports, of which only one may be committed.
        upload = Upload.objects.select_for_update(no_key=True).get(pk=report.upload_id)
        job = job_under_way(upload) or queue_commit(
            report=report, selection=selection, user=current_user(request)
        )
    return job.report


def _derive(request: HttpRequest, report: Report) -> Report:
    """Takes up the report's offer of a dataset for the languages covered, and validates again."""
    user, key = current_user(request), request.POST["derive"]
    offers = [error for error in report.content["errors"] if error["code"] == "partial_languages"]
    offer = next((error for error in offers if error["dataset_key"] == key), None)
    if offer is None:
        return report
    version = publish_derived(
        version_id=offer["dataset_version_id"], languages=offer["languages"], user=user
    )
    at_top = report.content["root_predictions"]
    entries = [
        entry_for(version, "" if at_top else entry.get("folder", key))
        if entry["dataset_key"] == key
        else entry
        for entry in report.given["datasets"]
    ]
    return validate(earlier=report, manifest=report.given | {"datasets": entries}, user=user)
