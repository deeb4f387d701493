"""Set-ups that a lab has saved, to start the new-job form from."""

from typing import Any

from django.db import transaction
from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet

from jobs import access, quotas
from jobs.errors import Forbidden, invalid
from jobs.models import Lab, Preset, Script, User
from jobs.planning.spec import JobSpec
from jobs.scripts import library
from jobs.submission import Draft


def presets_visible_to(user: User) -> QuerySet[Preset]:
    """Each has `may_change`, which says whether this person may replace or delete it."""
    managed = user.memberships.filter(is_admin=True).values("lab")
    may_change = ExpressionWrapper(Q(author=user) | Q(lab__in=managed), BooleanField())
    presets = Preset.objects.filter(lab__in=user.labs.all()).select_related("author")
    return presets.annotate(may_change=may_change)


def preset_to_see(user: User, preset_id: int) -> Preset:
    return access.one(presets_visible_to(user).filter(pk=preset_id))


@transaction.atomic
def save(draft: Draft, name: str) -> Preset:
    """Replaces a preset of that name. A private script becomes the lab's to see."""
    user, lab = draft.owner, quotas.lock(draft.lab.pk)
    preset = lab.presets.filter(name=name).first() or Preset(lab=lab, name=name, author=user)
    if not _may_change(user, preset):
        raise invalid("preset_name", f"{preset.author} has a preset of that name. Choose another.")
    _share(draft.script_version.script, lab, by=user)
    preset.author = user
    preset.spec_data = reusable(draft.spec, draft.script_version.script)
    preset.save()
    return preset


def reusable(spec: JobSpec, script: Script) -> dict[str, Any]:
    """The fields that suit another run, by anyone: the latest code, and nothing personal."""
    left_out: dict[str, Any] = {"script_version": None, "env": {}, "charge_account": ""}
    name = "" if spec.name == script.name else spec.name
    return spec.model_dump(mode="json") | left_out | {"name": name}


def delete(preset: Preset, by: User) -> None:
    if not _may_change(by, preset):
        raise Forbidden("Only the preset's author and the lab's admins can delete it.")
    preset.delete()


def _may_change(user: User, preset: Preset) -> bool:
    return preset.author_id == user.pk or access.manages(user, preset.lab)


def _share(script: Script, lab: Lab, by: User) -> None:
    if script.shared_with not in (None, lab):
        message = f"Its script is shared with {script.shared_with}, so {lab} could not run it."
        raise invalid("preset_name", message)
    if script.owner_id and not script.shared_with:
        library.describe(script, script.name, lab, by=by)
