from apps.runs.catalog import urls as catalog
from apps.runs.judging import urls as judging
from apps.runs.queue import urls as queue

api = [*catalog.api, *queue.api, *judging.api]
pages = [*catalog.pages, *queue.pages, *judging.pages]
