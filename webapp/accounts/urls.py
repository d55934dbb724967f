"""The routes under /account/. allauth finds its own by the names with underscores."""

from allauth.account import views as allauth
from allauth.socialaccount import views as social
from allauth.socialaccount.providers.github import views as github
from django.contrib.auth.views import LogoutView
from django.urls import path, re_path

from webapp.accounts import views
from webapp.accounts.throttles import with_site_429_page
from webapp.accounts.views import require_github

urlpatterns = [
    path("", views.account, name="account"),
    path("email/", views.email, name="account_email"),
    path("email/sent/", allauth.email_verification_sent, name="account_email_verification_sent"),
    path("email/confirm/<str:key>/", allauth.confirm_email, name="account_confirm_email"),
    path("github/", require_github(social.connections), name="socialaccount_connections"),
    path("github/callback/", require_github(github.oauth2_callback), name="github_callback"),
    path(
        "github/cancelled/",
        require_github(social.login_cancelled),
        name="socialaccount_login_cancelled",
    ),
    path("github/sign-in/", require_github(github.oauth2_login), name="github_login"),
    path("github/sign-up/", require_github(views.sign_up_with_github), name="socialaccount_signup"),
    path("notices/", views.notices, name="notices"),
    path("password/", views.ChangePassword.as_view(), name="change-password"),
    path("reset/", with_site_429_page(allauth.password_reset), name="account_reset_password"),
    path("reset/sent/", allauth.password_reset_done, name="account_reset_password_done"),
    path(
        "reset/done/",
        allauth.password_reset_from_key_done,
        name="account_reset_password_from_key_done",
    ),
    re_path(
        r"^reset/(?P<uidb36>[0-9A-Za-z]{1,12})-(?P<key>[\w-]{1,100})/$",
        with_site_429_page(allauth.password_reset_from_key),
        name="account_reset_password_from_key",
    ),
    path("sign-in/", views.SignIn.as_view(), name="sign-in"),
    path("sign-in/", views.SignIn.as_view(), name="account_login"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("sign-up/", with_site_429_page(allauth.signup), name="account_signup"),
    path("tokens/<int:pk>/revoke/", views.revoke_token, name="revoke-token"),
]
