"""Set-ups that a lab has saved, to start the new-job form from."""

from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet

from jobs import access, quotas
from jobs.errors import Forbidden, invalid
from jobs.models import Lab, Preset, Script, ScriptVersion, User
from jobs.planning.spec import JobSpec
from jobs.submission import Draft
from jobs.submission.needs import Needs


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
    """Replaces a preset of that name. For as long as it lasts, it shares the version it names."""
    user, lab = draft.owner, quotas.lock(draft.lab.pk)
    preset = lab.presets.filter(name=name).first() or Preset(lab=lab, name=name, author=user)
    if not _may_change(user, preset):
        raise invalid("preset_name", f"{preset.author} has a preset of that name. Choose another.")
    version = draft.script_version
    _require_may_share(user, version, lab)
    preset.author, preset.needs = user, asdict(Needs.of_draft(draft))
    preset.script_version = None if follows_latest(version, lab) else version
    number = preset.script_version and preset.script_version.number
    preset.spec_data = reusable(draft.spec, version.script) | {
        "script_version": number,
        "entry": None if draft.spec.module or draft.spec.command else draft.plan.entry,
    }
    preset.save()
    return preset


def follows_latest(version: ScriptVersion, lab: Lab) -> bool:
    """Whether a preset of this version would go on to later ones, which the lab can see anyway."""
    script = version.script
    if version.is_empty_project:
        return True
    is_the_labs = script.owner_id is None or script.shared_with_id == lab.pk
    return is_the_labs and not script.deleted and version == script.latest


def reusable(spec: JobSpec, script: Script) -> dict[str, Any]:
    """The fields that suit another run, by anyone: the latest code, nothing personal, no chain."""
    left_out: dict[str, Any] = {"script_version": None, "env": {}, "charge_account": ""}
    left_out |= {"note": "", "after": []}
    left_out["inputs"] = {
        name: each.model_dump() for name, each in spec.inputs.items() if not each.job
    }
    name = "" if spec.name == script.name else spec.name
    return spec.model_dump(mode="json") | left_out | {"name": name}


def delete(preset: Preset, by: User) -> None:
    if not _may_change(by, preset):
        raise Forbidden("Only the preset's author and the lab's admins can delete it.")
    preset.delete()


def _may_change(user: User, preset: Preset) -> bool:
    return preset.author_id == user.pk or access.manages(user, preset.lab)


def _require_may_share(user: User, version: ScriptVersion, lab: Lab) -> None:
    script = version.script
    if script.deleted and not version.is_empty_project:
        raise invalid("preset_name", "Its script has been deleted. Save a copy of that first.")
    is_known = version.jobs.filter(lab=lab).exists() or version.presets.filter(lab=lab).exists()
    if not (script.owner_id in (None, user.pk) or script.shared_with_id == lab.pk or is_known):
        raise invalid("preset_name", f"{script.owner} has not shared its script with {lab}.")
