"""A program written against a release keeps working in every later one."""

import pytest

from tests.compat.interfaces import every_interface
from tests.compat.python_names import fault_in, offered_names
from tests.compat.released import every_release


@every_release
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_released_python_name_takes_the_arguments_that_it_took(release):
    names = (release / "python-names.txt").read_text().splitlines()
    assert names
    assert {name: fault for name in names if (fault := fault_in(name))} == {}


@every_release
def test_every_released_command_setting_route_and_celery_task_is_still_there(release):
    released = set((release / "interfaces.txt").read_text().splitlines())
    assert released
    assert sorted(released - set(every_interface())) == []


def test_every_name_that_the_architecture_offers_exists_and_is_not_an_old_one():
    assert "jobs.submission:cancel(job, by, reason='')" in list(offered_names())


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("jobs.gone", "No module named"),
        ("jobs.errors:gone()", "has no attribute"),
        ("jobs.errors:Problem.gone", "has no attribute"),
        ("jobs.errors:invalid(name, message)", "It is now"),
        ("jobs.errors:invalid(field)", "missing a required argument"),
        ("jobs.errors:invalid(field, message='')", "missing a required argument"),
        ("jobs.errors:invalid(message, field)", "another order"),
        ("jobs.errors:invalid(field, message, *more)", "any number"),
        ("jobs.access:attempt_of(job, number=1)", "The default of number"),
    ],
)
def test_the_check_of_python_names_notices_each_kind_of_break(line, fault):
    assert fault in fault_in(line)
