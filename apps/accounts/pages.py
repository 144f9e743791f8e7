"""One's own account: tokens and password."""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.accounts.roles import current_user, writes_need
from apps.accounts.tokens import create_token, revoke_tokens


class TokenForm(forms.Form):
    name = forms.CharField(max_length=120)


@writes_need(Role.VIEWER)
@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    password_form = (PasswordChangeForm if user.has_usable_password() else SetPasswordForm)(
        user, request.POST if "new_password1" in request.POST else None
    )
    if password_form.is_valid():
        update_session_auth_hash(request, password_form.save())
        messages.success(request, _("Your password has been changed."))
        return redirect("account")
    for field in password_form.fields.values():
        field.widget.attrs.pop("autofocus", None)
    token_form = TokenForm(request.POST)
    new_token = None
    if token_form.is_valid():
        new_token = create_token(user=user, name=token_form.cleaned_data["name"])[1]
    context = {
        "tokens": user.tokens.order_by("-created_at"),
        "new_token": new_token,
        "password_form": password_form,
    }
    return render(request, "accounts/account.html", context)


@writes_need(Role.VIEWER)
@require_POST
def revoke_token(request: HttpRequest, id: UUID) -> HttpResponse:
    revoke_tokens(tokens=current_user(request).tokens.filter(pk=id))
    return redirect("account")
