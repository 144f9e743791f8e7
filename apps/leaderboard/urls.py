from django.urls import path

from apps.leaderboard import pages as views
from apps.leaderboard.api import Boards, Disqualification, Entries, OneBoard, OneEntry
from apps.leaderboard.harness_api import KnownRun, KnownVersion, StandardEvaluators

api = [
    path("leaderboard", Boards.as_view()),
    path("leaderboard/<uuid:id>", OneBoard.as_view()),
    path("leaderboard/entries", Entries.as_view()),
    path("leaderboard/entries/<uuid:id>", OneEntry.as_view()),
    path("leaderboard/entries/<uuid:id>/disqualification", Disqualification.as_view()),
    path("harness/dataset-version", KnownVersion.as_view()),
    path("harness/run", KnownRun.as_view()),
    path("harness/evaluators", StandardEvaluators.as_view()),
]

pages = [
    path("leaderboard", views.boards, name="boards"),
    path("leaderboard/<uuid:id>", views.board, name="board"),
    path("leaderboard/entries/<uuid:id>", views.entry, name="board-entry"),
    path("leaderboard/entries/<uuid:id>/withdraw", views.withdraw, name="withdraw-entry"),
    path("leaderboard/entries/<uuid:id>/disqualify", views.disqualify, name="disqualify-entry"),
    path("leaderboard/entries/<uuid:id>/reinstate", views.reinstate, name="reinstate-entry"),
    path("runs/<uuid:id>/publish", views.publish, name="publish-run"),
]
