# Workers load each app's tasks, and must know this kind of analysis.
import apps.leaderboard.standings  # noqa: F401
