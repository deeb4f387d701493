from django.http import HttpRequest
from ninja.security import HttpBearer, SessionAuth

from portal.accounts.models import ApiToken


class Token(HttpBearer):
    """Leaves the ApiToken in `request.auth`, and its owner in `request.user`."""

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        if found := ApiToken.use(token):
            request.user = found.user
        return found


class Session(SessionAuth):
    """For the portal's own pages. A caller with no session hears 401, not a word about CSRF."""

    def __call__(self, request: HttpRequest) -> object:
        if "Authorization" in request.headers or not request.user.is_authenticated:
            return None
        return super().__call__(request)
