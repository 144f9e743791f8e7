"""Celery imports this module as a worker starts."""

from celery import current_app, signals

from apps.upkeep.upgrades import StopWhenOutdated, wait_for_own_tables

signals.worker_init.connect(wait_for_own_tables)
current_app.steps["consumer"].add(StopWhenOutdated)
