"""The API's routes for boards and their entries."""

from uuid import UUID

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.models import Role
from apps.accounts.roles import current_user, public_with_leaderboard, writes_need
from apps.comparisons.kept import patiently
from apps.datasets.models import DatasetVersion
from apps.leaderboard import services
from apps.leaderboard.boards import BoardQuery, read_board, versions_with_boards
from apps.leaderboard.models import Listing
from apps.leaderboard.serializers import (
    BoardSerializer,
    BoardSummarySerializer,
    DisqualificationSerializer,
    EntrySerializer,
    PublicationSerializer,
    PublishedSerializer,
)
from apps.runs.models import Run
from translateeval.web.paging import PageQuery, page_of, paginate
from translateeval.web.queries import read_body, read_query


class PatientBoardQuery(BoardQuery):
    wait = serializers.IntegerField(
        min_value=0, max_value=60, default=10, help_text="Seconds to wait for intervals and ranks"
    )


@public_with_leaderboard
class Boards(APIView):
    @extend_schema(
        operation_id="leaderboard_list",
        parameters=[PageQuery],
        responses=page_of(BoardSummarySerializer),
    )
    def get(self, request: Request) -> Response:
        """The dataset versions that have entries."""
        page = paginate(versions_with_boards(), read_query(request, PageQuery))
        return Response(page_of(BoardSummarySerializer)(page).data)


@public_with_leaderboard
class OneBoard(APIView):
    @extend_schema(parameters=[PatientBoardQuery], responses=BoardSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """A dataset version's entries, the best first, with 95% intervals and rank ranges."""
        query = read_query(request, PatientBoardQuery)
        version = get_object_or_404(DatasetVersion.objects.select_related("dataset"), pk=id)
        board = patiently(
            lambda: read_board(version, query), lambda read: read.is_ready, query["wait"]
        )
        return Response(BoardSerializer(board).data)


class Entries(APIView):
    @extend_schema(request=PublicationSerializer, responses=PublishedSerializer)
    def post(self, request: Request) -> Response:
        """Publishes a run on the board of each of its dataset versions, and has it scored."""
        body = read_body(request, PublicationSerializer)
        run = get_object_or_404(Run, pk=body["run_id"])
        card = body.get("method_card", run.manifest.get("method_card"))
        published = services.publish(run=run, card=card, user=current_user(request))
        return Response(PublishedSerializer(published).data)


@public_with_leaderboard
class OneEntry(APIView):
    @extend_schema(responses=EntrySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """An entry, without its scores."""
        return Response(EntrySerializer(_listing(id)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Withdraws an entry. Its run stays."""
        services.withdraw(listing=_listing(id), user=current_user(request))
        return Response(status=204)


@writes_need(Role.ADMINISTRATOR)
class Disqualification(APIView):
    @extend_schema(request=DisqualificationSerializer, responses=EntrySerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Takes an entry out of the ranking, and shows the reason in its place."""
        listing, body = _listing(id), read_body(request, DisqualificationSerializer)
        services.disqualify(listing=listing, reason=body["reason"], user=current_user(request))
        return Response(EntrySerializer(listing).data)

    @extend_schema(responses={200: EntrySerializer})
    def delete(self, request: Request, id: UUID) -> Response:
        """Reinstates an entry."""
        listing = _listing(id)
        services.reinstate(listing=listing)
        return Response(EntrySerializer(listing).data)


def _listing(id: UUID) -> Listing:
    return get_object_or_404(Listing.objects.in_context(), pk=id)
