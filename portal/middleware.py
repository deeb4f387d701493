from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from jobs.errors import Forbidden, NotFound

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "frame-ancestors 'none'"
)


class SignInRequired(LoginRequiredMiddleware):
    """Every page needs a signed-in person, unless its view says otherwise."""

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *rest: Any) -> Any:
        if request.path.startswith("/api/"):
            return None  # The API takes tokens too, and answers 401 itself.
        return super().process_view(request, view, *rest)


class ContentSecurityPolicy(MiddlewareMixin):
    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        response.setdefault("Content-Security-Policy", POLICY)
        return response


class Refusals(MiddlewareMixin):
    """`jobs` knows no HTTP, so its refusals become Django's here."""

    def process_exception(self, request: HttpRequest, error: Exception) -> None:
        if isinstance(error, NotFound):
            raise Http404(str(error))
        if isinstance(error, Forbidden):
            raise PermissionDenied(str(error))
