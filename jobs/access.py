"""Who may see and do what. Each loader is named for the right that it demands."""

from typing import TypeVar

from django.db.models import Model, Q, QuerySet

from jobs.errors import Forbidden, NotFound
from jobs.models import Attempt, Chore, Cluster, Environment, Job, Lab, Script, User
from jobs.models.jobs import JobQuerySet

M = TypeVar("M", bound=Model)


def labs_visible_to(user: User) -> QuerySet[Lab]:
    return Lab.objects.all() if user.is_site_admin else user.labs.all()


def lab_to_see(user: User, name: str) -> Lab:
    return one(labs_visible_to(user).filter(name=name))


def lab_to_manage(user: User, name: str) -> Lab:
    lab = lab_to_see(user, name)
    if not manages(user, lab):
        raise Forbidden(f"Only an admin of {lab} can do that.")
    return lab


def manages(user: User, lab: Lab) -> bool:
    return user.is_site_admin or user.memberships.filter(lab=lab, is_admin=True).exists()


def jobs_visible_to(user: User) -> JobQuerySet:
    if user.is_site_admin:
        return Job.objects.all()
    # With the ids in hand, the database can walk one lab's index and stop early.
    return Job.objects.filter(lab__in=list(user.memberships.values_list("lab", flat=True)))


def job_to_see(user: User, job_id: int) -> Job:
    return one(jobs_visible_to(user).for_display().filter(pk=job_id))


def job_to_control(user: User, job_id: int) -> Job:
    job = job_to_see(user, job_id)
    if not controls(user, job):
        raise Forbidden("Only the job's owner and the lab's admins can do that.")
    return job


def job_as_owner(user: User, job_id: int) -> Job:
    job = job_to_see(user, job_id)
    if job.owner_id != user.pk:
        raise Forbidden("Only the job's owner can do that.")
    return job


def attempt_of(job: Job, number: int | None = None) -> Attempt:
    """The latest, unless a number is given."""
    if number is None or number == job.attempt.number:
        return job.attempt
    return one(job.attempts.filter(number=number))


def job_to_manage(user: User, job_id: int) -> Job:
    job = job_to_see(user, job_id)
    if not manages(user, job.lab):
        raise Forbidden(f"Only an admin of {job.lab} can do that.")
    return job


def controls(user: User, job: Job) -> bool:
    return job.owner_id == user.pk or manages(user, job.lab)


def owner_may_run(job: Job) -> bool:
    """Whether a new attempt may begin in the owner's account."""
    labs = job.owner.labs.filter(pk=job.lab_id, clusters=job.cluster_id)
    return job.owner.is_active and labs.exists()


def env_shown_to(user: User, job: Job) -> dict[str, str]:
    """A job's variables often hold secrets, so only its owner sees their values."""
    env: dict[str, str] = job.spec_data["env"]
    return env if job.owner_id == user.pk else dict.fromkeys(env, "(hidden)")


def clusters_visible_to(user: User) -> QuerySet[Cluster]:
    if user.is_site_admin:
        return Cluster.objects.all()
    return Cluster.objects.filter(pk__in=user.labs.values("clusters"))


def cluster_to_see(user: User, name: str) -> Cluster:
    return one(clusters_visible_to(user).filter(name=name))


def cluster_to_manage(user: User, name: str) -> Cluster:
    cluster = cluster_to_see(user, name)
    require_site_admin(user)
    return cluster


def require_site_admin(user: User) -> None:
    if not user.is_site_admin:
        raise Forbidden("Only a site admin can do that.")


def environments_usable_by(user: User, cluster: Cluster) -> QuerySet[Environment]:
    return cluster.environments.filter(Q(owner=None) | Q(owner=user), archived=False)


def environment_to_see(user: User, cluster_name: str, environment_id: int) -> Environment:
    cluster = cluster_to_see(user, cluster_name)
    return one(environments_usable_by(user, cluster).filter(pk=environment_id))


def chore_to_watch(user: User, chore_id: int) -> Chore:
    """Not even a site admin sees another person's login prompts."""
    chores = user.chores.filter(account__cluster__in=clusters_visible_to(user))
    return one(chores.select_related("account__cluster").filter(pk=chore_id))


def scripts_visible_to(user: User) -> QuerySet[Script]:
    shared = Q(shared_with__in=user.labs.all())
    return Script.objects.filter(Q(owner=None) | Q(owner=user) | shared, deleted=False)


def script_to_see(user: User, script_id: int) -> Script:
    return one(scripts_visible_to(user).filter(pk=script_id))


def one(candidates: QuerySet[M]) -> M:
    for found in candidates[:1]:
        return found
    raise NotFound(f"There is no such {candidates.model._meta.verbose_name}.")
