from django.http import HttpRequest
from ninja.security import HttpBearer, SessionAuth

from portal.accounts.models import ApiToken
from portal.http import rate_limits


def caller(request: HttpRequest) -> int | None:
    """The id of whoever asks: by token in the API, or else by session."""
    if not (is_for_the_api(request) and "Authorization" in request.headers):
        return request.user.pk
    token = Token()(request)
    return token.user_id if token else None


def is_for_the_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


class Token(HttpBearer):
    """Leaves the ApiToken in `request.auth`, and its owner in `request.user`."""

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        if "auth" not in vars(request):  # the limits on rates have usually asked already
            vars(request)["auth"] = rate_limits.try_secret(request, token, ApiToken.use)
        found: ApiToken | None = vars(request)["auth"]
        if found:
            request.user = found.user
        return found


class Session(SessionAuth):
    """For the portal's own pages. A caller with no session hears 401, not a word about CSRF."""

    def __call__(self, request: HttpRequest) -> object:
        if "Authorization" in request.headers or not request.user.is_authenticated:
            return None
        return super().__call__(request)
