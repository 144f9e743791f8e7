from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils.translation import gettext_lazy as _

from translateeval.web.tables import Entry


class Role(models.IntegerChoices):
    VIEWER = 1, _("viewer")
    EDITOR = 2, _("editor")
    ADMINISTRATOR = 3, _("administrator")


class User(AbstractUser):
    """Django's own flags carry the role: staff are editors, superusers are administrators."""

    @property
    def role(self) -> Role:
        if self.is_superuser:
            return Role.ADMINISTRATOR
        return Role.EDITOR if self.is_staff else Role.VIEWER

    @property
    def can_edit(self) -> bool:
        return self.role >= Role.EDITOR


class ApiToken(Entry):
    """Only the token's SHA-256 is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=120)
    digest = models.CharField(max_length=64, unique=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name


class Authored(Entry):
    """A row that records who made it. Nobody made a built-in one."""

    created_by = models.ForeignKey(
        User, models.PROTECT, null=True, editable=False, related_name="+", db_index=False
    )

    class Meta:
        abstract = True
