"""The list of boards, a board, an entry, and the form that publishes a run."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from apps.accounts.models import Role, User
from apps.accounts.roles import current_user, public_with_leaderboard, writes_need
from apps.datasets.models import DatasetVersion
from apps.leaderboard import services
from apps.leaderboard.boards import BoardQuery, read_board, scored_rows, versions_with_boards
from apps.leaderboard.charts import MOST_COLUMNS, language_rows, with_whiskers
from apps.leaderboard.forms import CardForm
from apps.leaderboard.models import MAX_REASON_LENGTH, Listing, Track
from apps.runs.models import Run
from translateeval.core.messages import InputError
from translateeval.core.methods.dependencies import audit_dependencies
from translateeval.web.paging import PageQuery, paginate
from translateeval.web.queries import read_query


@public_with_leaderboard
def boards(request: HttpRequest) -> HttpResponse:
    page = paginate(versions_with_boards(), read_query(request, PageQuery))
    return render(request, "leaderboard/boards.html", {"page": page})


@public_with_leaderboard
def board(request: HttpRequest, id: UUID) -> HttpResponse:
    version = get_object_or_404(DatasetVersion.objects.select_related("dataset"), pk=id)
    query = read_query(request, BoardQuery)
    found = read_board(version, query)
    context = {
        "board": found,
        "query": query,
        "tracks": Track.choices,
        "rows": with_whiskers(found),
        "leaders": found.ranked[:MOST_COLUMNS],
        "languages": [] if found.language else language_rows(found),
    }
    return render(request, "leaderboard/board.html", context)


@public_with_leaderboard
def entry(request: HttpRequest, id: UUID) -> HttpResponse:
    listing = _listing(id)
    version = listing.prediction_set.version
    [row], metrics = scored_rows([listing], version)
    context = {
        "entry": listing,
        "version": version,
        "results": [
            (metric, row.results[key].job, row.results[key].scores[""])
            for key, metric in metrics.items()
            if key in row.results
        ],
        "audit": audit_dependencies(listing.dependencies, None),
        "may_manage": isinstance(request.user, User)
        and services.may_manage(listing.run, request.user),
        "longest_reason": MAX_REASON_LENGTH,
    }
    return render(request, "leaderboard/entry.html", context)


def publish(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, pk=id)
    listed = Listing.objects.filter(prediction_set__run=run).first()
    known = (listed and listed.card) or run.manifest.get("method_card") or {"name": run.name}
    form = CardForm(request.POST) if request.method == "POST" else CardForm.of(known)
    refusal = None
    without_card = "without_card" in request.POST
    if without_card or form.is_valid():
        card = None if without_card else known | form.card()
        try:
            published = services.publish(run=run, card=card, user=current_user(request))
        except InputError as error:
            refusal = error.message
        else:
            return redirect("board", published.listings[0].prediction_set.version_id)
    context = {
        "run": run,
        "form": CardForm.of(known) if without_card else form,
        "refusal": refusal,
        "sets": run.prediction_sets.select_related("version__dataset"),
        "may_manage": services.may_manage(run, current_user(request)),
    }
    return render(request, "leaderboard/publish.html", context, status=400 if refusal else 200)


@require_POST
def withdraw(request: HttpRequest, id: UUID) -> HttpResponse:
    listing = _listing(id)
    services.withdraw(listing=listing, user=current_user(request))
    return redirect("board", listing.prediction_set.version_id)


@writes_need(Role.ADMINISTRATOR)
@require_POST
def disqualify(request: HttpRequest, id: UUID) -> HttpResponse:
    reason = request.POST.get("reason", "")
    services.disqualify(listing=_listing(id), reason=reason, user=current_user(request))
    return redirect("board-entry", id)


@writes_need(Role.ADMINISTRATOR)
@require_POST
def reinstate(request: HttpRequest, id: UUID) -> HttpResponse:
    services.reinstate(listing=_listing(id))
    return redirect("board-entry", id)


def _listing(id: UUID) -> Listing:
    return get_object_or_404(Listing.objects.in_context(), pk=id)
