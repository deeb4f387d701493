"""What is installed on a cluster: its modules, and the packages that jobs ran with."""

from django.db import models
from django.utils import timezone

from jobs.models.clusters import Account


class ModuleList(models.Model):
    """The modules that an account could load when it was last asked."""

    account = models.OneToOneField(Account, models.CASCADE, related_name="module_list")
    data = models.JSONField(default=dict, blank=True)
    listed_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Modules of {self.account}"


class PackageList(models.Model):
    """Stored once, however many attempts ran with it."""

    digest = models.CharField(max_length=64, unique=True)
    # Each package's version, by its name.
    packages = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"{len(self.packages)} packages"
