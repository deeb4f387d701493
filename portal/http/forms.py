"""Forms whose rules live in `jobs`. A refusal is shown beside the field that it names."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, QueryDict
from pydantic import ValidationError

from jobs.errors import Invalid, Problem
from jobs.planning.messages import problems_in


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


@contextmanager
def refusal_as_message(request: HttpRequest) -> Iterator[None]:
    """For a button, which has no field to show a problem beside."""
    try:
        yield
    except Invalid as refusal:
        messages.error(request, str(refusal))


class Form(forms.Form):
    def carry_out(self, act: Callable[[dict[str, Any]], object]) -> bool:
        """Call `act` with what was typed, if that is valid. Return whether it was accepted."""
        if self.is_valid():
            try:
                act(self.cleaned_data)
            except Invalid as refusal:
                self.add_problems(refusal.problems)
            except ValidationError as error:
                self.add_problems(problems_in(error.errors()))
        return self.is_valid()

    def add_problems(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.add_error(problem.field if problem.field in self.fields else None, problem.message)

    @property
    def status(self) -> int:
        return 422 if self.errors else 200
