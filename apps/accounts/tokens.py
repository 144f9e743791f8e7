"""API tokens, and the owner's account."""

import hashlib

from django.db import transaction

from apps.accounts.models import ApiToken, User

OWNER = "owner"
OWNER_TOKEN = "data folder"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def user_of(token: str) -> User | None:
    return User.objects.filter(
        is_active=True, tokens__digest=_digest(token), tokens__revoked_at=None
    ).first()


def register_token(*, user: User, name: str, token: str) -> ApiToken:
    """A user's token of the same name is replaced."""
    return ApiToken.objects.update_or_create(
        user=user, name=name, defaults={"digest": _digest(token), "revoked_at": None}
    )[0]


@transaction.atomic
def ensure_owner(*, token: str) -> User:
    """The administrator who signs in with the token in the data folder."""
    owner = User.objects.filter(username=OWNER).first() or User.objects.create_superuser(OWNER)
    register_token(user=owner, name=OWNER_TOKEN, token=token)
    return owner
