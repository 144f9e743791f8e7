"""What the board's page draws besides its table."""

from dataclasses import dataclass

from apps.leaderboard.boards import Board, Row

MOST_COLUMNS = 8
_MARGIN = 3


@dataclass(frozen=True)
class Whisker:
    """Places from 0 to 100 along an axis that all of a board's rows share."""

    low: float
    score: float
    high: float


@dataclass(frozen=True)
class LanguageRow:
    """`cells` holds each leading entry's score, and whether no entry has a better one."""

    code: str
    samples: int
    cells: list[tuple[float, bool]]


def with_whiskers(board: Board) -> list[tuple[Row, Whisker | None]]:
    """The rows of the board's page."""
    spans = {
        row.listing.pk: (row.standing.interval.low, row.score, row.standing.interval.high)
        for row in board.ranked
        if row.standing and row.standing.interval and row.score is not None
    }
    values = [value for span in spans.values() for value in span]
    least, width = min(values, default=0), (max(values, default=0) - min(values, default=0)) or 1
    whiskers = {
        key: Whisker(*(_MARGIN + (100 - 2 * _MARGIN) * (value - least) / width for value in span))
        for key, span in spans.items()
    }
    return [(row, whiskers.get(row.listing.pk)) for row in board.page.items]


def language_rows(board: Board) -> list[LanguageRow]:
    """The leading entries in each language; nothing for a version with only one."""
    results = [row.result for row in board.ranked if row.result]
    if not results or len(board.version.languages) < 2:
        return []
    best_of = max if results[0].job.scale.higher_is_better else min
    rows = []
    for code in board.version.languages:
        scores = [result.scores[code] for result in results]
        best = best_of(scores)
        cells = [(score, score == best) for score in scores[:MOST_COLUMNS]]
        rows.append(LanguageRow(code, board.version.language_counts[code], cells))
    return rows
