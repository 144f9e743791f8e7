"""Signing in, by the link that `serve` prints or by password."""

from django.contrib.auth import login
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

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
        return super().post(request)

    def with_token(self, token: str) -> HttpResponse:
        """Takes the token, or the whole link pasted in its place."""
        user = user_of(token.strip().rpartition("token=")[2])
        if user is None:
            context = self.get_context_data(form=None, bad_token=True)
            return self.render_to_response(context, status=401)
        login(self.request, user)
        return redirect(self.get_success_url())
