from jobs import tasks
from jobs.runtime.celery_tasks import CeleryTask, full_name
from portal.celery import app


def test_each_name_has_a_celery_task_and_each_celery_task_a_name():
    defined = {name for name in app.tasks if name.startswith(tasks.__name__)}
    assert defined == {full_name(task) for task in CeleryTask}
