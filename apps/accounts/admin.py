from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group

from apps.accounts.models import User

admin.site.site_header = admin.site.site_title = "TranslateEval"
admin.site.unregister(Group)


@admin.register(User)
class AccountAdmin(UserAdmin):
    """Without groups and single permissions, which roles replace."""

    fieldsets = [
        (None, {"fields": ["username", "password", "is_active", "is_staff", "is_superuser"]})
    ]
    list_display = ["username", "is_active", "is_staff", "is_superuser"]
    list_filter = []
