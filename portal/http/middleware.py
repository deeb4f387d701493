from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from jobs.errors import Forbidden, NotFound, Problem
from jobs.results.contents import TooManyAtOnce
from portal.api.auth import caller, is_for_the_api
from portal.api.errors import refusal
from portal.http import open_streams, rate_limits, streams

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


class Envelope(MiddlewareMixin):
    """The outermost layer, which static files and errors pass through too."""

    def __call__(self, request: HttpRequest) -> Any:
        if settings.SECURE_SSL_REDIRECT:
            # A health check on loopback, or a proxy that does not say, must not be redirected.
            request.META.setdefault("HTTP_X_FORWARDED_PROTO", "https")
        if self.async_mode:
            return self._later(request)
        return self._with_policy(self.get_response(request))

    async def _later(self, request: HttpRequest) -> HttpResponseBase:
        # MiddlewareMixin's own hooks would each cost a trip to another thread.
        return self._with_policy(await self.get_response(request))  # type: ignore[misc]

    def _with_policy(self, response: Any) -> HttpResponseBase:
        response.setdefault("Content-Security-Policy", POLICY)
        return response  # type: ignore[no-any-return]


class StreamLimit(MiddlewareMixin):
    """Counts a person's stream from here until the handler has finished with it.

    It must lie outside the layers that run in a thread.
    """

    def __call__(self, request: HttpRequest) -> Any:
        return self._later(request) if self.async_mode else self.get_response(request)

    async def _later(self, request: Any) -> HttpResponseBase:
        response: HttpResponseBase = await self.get_response(request)  # type: ignore[misc]
        if not isinstance(response, streams.Stream):
            return response
        if said := open_streams.refusal_for(request.user.pk):
            return await sync_to_async(_too_many)(request, said, open_streams.RETRY_SECONDS)
        streams.until_sent(open_streams.counted(request.user.pk))
        return response


class SignInRequired(LoginRequiredMiddleware):
    """Every page needs a signed-in person, unless its view says otherwise."""

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *rest: Any) -> Any:
        if is_for_the_api(request):
            return None  # The API takes tokens too, and answers 401 itself.
        return super().process_view(request, view, *rest)


class Screening(MiddlewareMixin):
    """Turns away what no view should see: too many requests, or a NUL in the address."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.path == "/healthz":
            return None
        try:
            rate_limits.count(request, caller(request))
        except rate_limits.TooMany as error:
            return _too_many(request, str(error), error.seconds)
        # PostgreSQL cannot even search for one.
        for field, values in [("", [request.path]), *request.GET.lists()]:
            if "\0" in "".join(values):
                problem = Problem(field, "The address holds a character that is not text.")
                return refuse(request, 422 if is_for_the_api(request) else 400, problem)
        return None


class Refusals(MiddlewareMixin):
    """`jobs` knows no HTTP, so its refusals become Django's here."""

    # As the innermost, this makes the layers around it run in one thread. Otherwise each of
    # their hooks is a trip from the event loop and back.
    async_capable = False

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, NotFound):
            raise Http404(str(error))
        if isinstance(error, Forbidden):
            raise PermissionDenied(str(error))
        if isinstance(error, rate_limits.TooMany | TooManyAtOnce):
            return _too_many(request, str(error), error.seconds)
        return None


def _too_many(request: HttpRequest, message: str, seconds: int) -> HttpResponse:
    response = refuse(request, 429, Problem("", message))
    response["Retry-After"] = seconds
    # For a page's scripts, which would otherwise have to find it in the HTML.
    response["X-Refusal"] = quote(message)
    return response


def refuse(request: HttpRequest, status: int, problem: Problem) -> HttpResponse:
    if is_for_the_api(request):
        return refusal(status, [problem])
    return render(request, f"{status}.html", {"problem": problem.message}, status=status)
