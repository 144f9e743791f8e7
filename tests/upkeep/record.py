TABLES = (
    *("datasets_datasetversion", "datasets_sample", "runs_predictionset", "runs_prediction"),
    *("runs_score", "runs_summary", "evaluators_revision", "evaluators_promptversion"),
)


def record_of(installation):
    """Every row of hashes, texts, scores and prompts."""
    return {t: installation.query(f"SELECT t::text FROM {t} AS t ORDER BY 1") for t in TABLES}
