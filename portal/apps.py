from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        # Not in portal/__init__.py, because the client must start without Celery or Django.
        import portal.celery  # noqa: F401
