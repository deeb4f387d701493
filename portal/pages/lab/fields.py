"""Fields that several of a lab's forms have."""

from typing import Any

from django import forms

from jobs.planning.values import format_minutes, parse_minutes


class Whole(forms.IntegerField):
    def __init__(self, label: str, help_text: str = "") -> None:
        super().__init__(label=label, help_text=help_text, required=False, min_value=0)


class Hours(forms.FloatField):
    def __init__(self, label: str, help_text: str = "") -> None:
        super().__init__(label=label, help_text=help_text, required=False, min_value=0)

    def prepare_value(self, value: Any) -> Any:
        return f"{value:.12g}" if isinstance(value, float) else value


class Walltime(forms.CharField):
    def __init__(self, label: str) -> None:
        super().__init__(label=label, help_text="Such as 90m, 12h or 2 days.", required=False)

    def clean(self, value: Any) -> int | None:
        try:
            return parse_minutes(text) if (text := super().clean(value)) else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def prepare_value(self, value: Any) -> Any:
        return format_minutes(value) if isinstance(value, int) else value


class Remark(forms.CharField):
    """What `jobs` may insist on, so that its own words explain an empty one."""

    def __init__(self, label: str, help_text: str = "") -> None:
        super().__init__(label=label, help_text=help_text, required=False, max_length=500)


def filled_in(typed: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in typed.items() if value not in (None, "")}
