from django import template

from apps.accounts.models import User
from apps.datasets.models import DatasetVersion

register = template.Library()


@register.filter
def may_export(user: User, version: DatasetVersion) -> bool:
    return version.dataset.shows_references_to(user)
