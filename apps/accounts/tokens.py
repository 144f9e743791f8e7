"""API tokens, and the owner's account."""

import hashlib
import secrets

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import ApiToken, Role, User
from translateeval.core.messages import InputError, Message

OWNER = "owner"
OWNER_TOKEN = "data folder"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def user_of(token: str) -> User | None:
    return User.objects.filter(
        is_active=True, tokens__digest=_digest(token), tokens__revoked_at=None
    ).first()


def tokens_managed_by(user: User) -> QuerySet[ApiToken]:
    """One's own, or everyone's for an administrator. Newest first."""
    tokens = ApiToken.objects.select_related("user").order_by("-created_at")
    return tokens if user.role == Role.ADMINISTRATOR else tokens.filter(user=user)


def create_token(*, user: User, name: str) -> tuple[ApiToken, str]:
    """The record, and the token itself, which cannot be shown again."""
    if (user.username, name) == (OWNER, OWNER_TOKEN):
        raise InputError(Message("The name “%(name)s” is reserved.", name=name))
    token = secrets.token_hex(32)
    return user.tokens.create(name=name, digest=_digest(token)), token


def revoke_tokens(*, tokens: QuerySet[ApiToken]) -> None:
    tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


@transaction.atomic
def ensure_owner(*, token: str) -> User:
    """The administrator who signs in with the token in the data folder.

    A token that was revoked stays so. A new one takes the place of the old.
    """
    owner = User.objects.filter(username=OWNER).first() or User.objects.create_superuser(OWNER)
    owner.tokens.filter(name=OWNER_TOKEN).exclude(digest=_digest(token)).delete()
    owner.tokens.get_or_create(name=OWNER_TOKEN, digest=_digest(token))
    return owner
