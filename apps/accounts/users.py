"""Making and changing accounts."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from apps.accounts.models import Role, User
from apps.accounts.tokens import OWNER
from translateeval.core.messages import ConflictError, InputError, Message


def create_user(*, username: str, role: Role, password: str | None = None) -> User:
    """Without a password, the account signs in by token only."""
    user = User(username=User.normalize_username(username))
    user.set_unusable_password()
    try:
        return update_user(user=user, role=role, password=password)
    except IntegrityError:
        raise ConflictError(Message("There is already a user “%(name)s”.", name=username)) from None


@transaction.atomic
def update_user(
    *,
    user: User,
    role: Role | None = None,
    is_active: bool | None = None,
    password: str | None = None,
) -> User:
    """None leaves a value as it is. Disabling ends the user's sessions and tokens at once."""
    if role is not None:
        user.role = role
    if is_active is not None:
        user.is_active = is_active
    if user.pk and user.username == OWNER and not (user.is_active and user.is_superuser):
        raise InputError(Message("The owner stays an active administrator."))
    if password is not None:
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise InputError(Message("%(cause)s", cause=" ".join(error.messages))) from None
        user.set_password(password)
    user.save()
    return user
