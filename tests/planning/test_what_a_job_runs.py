import pytest

from jobs.errors import Invalid
from jobs.planning.modules import file_of
from jobs.planning.plan import make_plan
from jobs.planning.spec import read_spec


def spec(**fields):
    return read_spec({"script": 1, "cluster": "falcon", "mode": "single", **fields})


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"script": None}, "script", "or give a command"),
        ({"script": None, "command": " \n"}, "script", "or give a command"),
        ({"entry": "a.py", "module": "a"}, "module", "only one"),
        ({"module": "a", "command": "b"}, "command", "only one"),
        ({"module": "pkg/train"}, "module", "such as pkg.train"),
        ({"module": "-c"}, "module", "such as pkg.train"),
        ({"module": "pkg.train.py"}, "module", "Leave out the .py: pkg.train."),
        ({"command": "python a.py | tee log", "args": ["1"]}, "command", '"$@"'),
        ({"command": "python a.py # note", "args": ["1"]}, "command", '"$@"'),
        ({"command": "(cd a && python a.py)", "args": ["1"]}, "command", '"$@"'),
        ({"mode": "ranks", "nodes": 2, "ps": 2}, "ps", "at least 3 ranks"),
        ({"mode": "pytorch", "ps": 1}, "ps", "no parameter servers"),
        ({"mode": "pytorch", "env": {"RANK": "0"}}, "env", "Muster sets RANK"),
        ({"mode": "pytorch", "nodes": 65, "gpus_per_node": 8}, "nodes", "520 tasks"),
        ({"mode": "jax", "gpus_per_node": 3, "workers_per_node": 2}, "gpus_per_node", "evenly"),
        ({"mode": "jax", "evaluator": True}, "evaluator", "no evaluator"),
        ({"walltime_minutes": 1, "checkpoint_seconds": 58}, "checkpoint_seconds", "no time"),
    ],
)
def test_a_request_that_cannot_work_is_refused_with_its_cause(fields, field, words):
    with pytest.raises(Invalid) as raised:
        spec(**fields)
    (problem,) = raised.value.problems
    assert problem.field == field
    assert words in problem.message


def test_other_modes_may_still_set_pytorchs_variables():
    assert spec(env={"MASTER_PORT": "1234"}).env == {"MASTER_PORT": "1234"}


def test_pytorchs_workers_follow_the_gpus_of_a_job_that_is_run_again():
    stored = spec(mode="pytorch", gpus_per_node=2).model_dump(mode="json")
    assert read_spec(stored | {"gpus_per_node": 4}).workers == 4
    assert read_spec(stored | {"gpus_per_node": 0}).workers == 1
    assert read_spec(stored | {"mode": "multi-worker"}).workers_per_node == 1
    assert spec(mode="pytorch", gpus_per_node=4, workers_per_node=1).workers == 1


def test_the_first_ranks_are_the_parameter_servers():
    tasks = make_plan(spec(mode="ranks", nodes=3, ps=1), "a.py").tasks
    assert [(task.name, task.node, task.runs, task.decides) for task in tasks] == [
        ("ps-0", 0, "script", False),
        ("worker-0", 1, "script", True),
        ("worker-1", 2, "script", True),
    ]


@pytest.mark.parametrize(
    ("paths", "found"),
    [
        ("a/b.py src/a/b.py", "a/b.py"),
        ("src/a/b.py", "src/a/b.py"),
        ("a/b.py a/b/__init__.py a/b/__main__.py", "a/b/__main__.py"),
        ("a/b.py a/b/__init__.py", None),
        ("other/a/b.py", None),
    ],
)
def test_a_modules_file_is_the_one_that_python_would_run(paths, found):
    assert file_of("a.b", paths.split()) == found


def test_too_many_arguments_are_called_arguments():
    with pytest.raises(Invalid, match="Use at most 1000 arguments"):
        spec(args=["a"] * 1001)
