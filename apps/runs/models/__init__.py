from apps.runs.models.evaluations import (
    ACTIVE,
    DatasetJob,
    Evaluation,
    EvaluatorJob,
    Status,
    Worker,
)
from apps.runs.models.runs import Prediction, PredictionSet, Run
from apps.runs.models.scores import Score, ScoreStatus, Summary

__all__ = [
    "ACTIVE",
    "DatasetJob",
    "Evaluation",
    "EvaluatorJob",
    "Prediction",
    "PredictionSet",
    "Run",
    "Score",
    "ScoreStatus",
    "Status",
    "Summary",
    "Worker",
]
