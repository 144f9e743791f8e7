"""Signing in, by the link that `serve` prints or by password."""

from django.contrib.auth import login
from django.contrib.auth.views import LoginView, RedirectURLMixin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views import View

from apps.accounts.attempts import forget_attempts, may_attempt
from apps.accounts.models import Role
from apps.accounts.roles import current_user, require_role
from apps.accounts.tokens import user_of


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"

    def get(self, request: HttpRequest, *arguments: object, **options: object) -> HttpResponse:
        if token := request.GET.get("token"):
            return self.with_token(token)
        if request.user.is_authenticated:
            return redirect(self.get_success_url())
        return super().get(request)

    def post(self, request: HttpRequest, *arguments: object, **options: object) -> HttpResponse:
        if "token" in request.POST:
            return self.with_token(request.POST["token"])
        form = self.get_form()
        # As the form will read it: other spellings of a name must not be other allowances.
        typed = form.fields["username"].to_python(form["username"].data)
        username = str(typed)[:150].replace("\0", "")
        if not may_attempt(username):
            context = self.get_context_data(form=None, too_many_attempts=True)
            return self.render_to_response(context, status=429)
        if not form.is_valid():
            return self.form_invalid(form)
        forget_attempts(username)
        return self.form_valid(form)

    def with_token(self, token: str) -> HttpResponse:
        """Takes the token, or the whole link pasted in its place."""
        user = user_of(token.strip().rpartition("token=")[2])
        if user is None:
            context = self.get_context_data(form=None, bad_token=True)
            return self.render_to_response(context, status=401)
        login(self.request, user)
        return redirect(self.get_success_url())


class AdminSignIn(RedirectURLMixin, View):
    """Stands in for the admin's own form, so that there is one way in and one limit on it."""

    next_page = "admin:index"

    def get(self, request: HttpRequest) -> HttpResponse:
        require_role(current_user(request), Role.EDITOR)
        return redirect(self.get_success_url())
