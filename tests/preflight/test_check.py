import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.planning.spec import read_spec
from jobs.preflight.advice import advise
from jobs.preflight.check import check
from jobs.uploads.notebooks import script_from
from tests.uploads.samples import notebook, seeded

TF = "import tensorflow as tf\n"
FIT = TF + "strategy = tf.distribute.MultiWorkerMirroredStrategy()\nmodel.fit(data)\n"
BETWEEN = """import tensorflow.compat.v1 as tf
flags = tf.app.flags
flags.DEFINE_string("role", "", "ps or worker")
flags.DEFINE_integer("task_id", 0, "Its number")
flags.DEFINE_string("ps_hosts", "localhost:2222", "Such as a:1234")
flags.DEFINE_string("worker-hosts", "", "")
server = tf.train.Server(cluster)
with tf.device(tf.train.replica_device_setter(worker_device="/job:worker/task:%d" % index)):
    server.join()
"""
IN_GRAPH = """import tensorflow.compat.v1 as tf
for n in range(2):
    with tf.device(f"/job:worker/task:{n}"):
        pass
"""
PARSER = """import argparse
parser = argparse.ArgumentParser()
parser.add_argument("-e", "--epochs", type=int, default=5, help="How many passes")
parser.add_argument("--size", choices=["s", "l"], required=True)
parser.parse_args()
"""
TWO_WORKERS = {"mode": "multi-worker", "nodes": 2}


def facts(code, **others):
    return check("train.py", {"train.py": code, **{f"{n}.py": c for n, c in others.items()}})


def advice(code, found=None, legacy=False, **fields):
    spec = read_spec({"script": 1, "cluster": "falcon", "mode": "single", **fields})
    return advise(facts(code), spec, found or {}, legacy)


@pytest.mark.parametrize(
    ("code", "mode"),
    [
        (TF + "tf.distribute.MirroredStrategy()  # not ParameterServerStrategy()", "single"),
        (TF + "'''MultiWorkerMirroredStrategy()'''", "single"),
        (FIT, "multi-worker"),
        (
            "from tensorflow.distribute import ParameterServerStrategy as P\nP(r)",
            "parameter-server",
        ),
        (BETWEEN, "between-graph"),
        (IN_GRAPH, "in-graph"),
        (TF + "tf.Session('grpc://' + host)", "in-graph"),
    ],
)
def test_the_mode_is_suggested_from_code_and_not_from_comments(code, mode):
    assert facts(code).mode == mode


def test_imported_files_count_and_unused_ones_do_not():
    found = facts("from lib import go", lib="import deep", deep=FIT, unused="def broken(")
    assert found.mode_reason == "deep.py uses MultiWorkerMirroredStrategy on line 2."
    assert [finding.file for finding in found.findings] == ["deep.py"]


def test_role_flags_are_suggested_under_the_scripts_own_names():
    [warning] = advice(BETWEEN, mode="between-graph")[-1:]
    names = ["--role", "--task_id", "--ps_hosts", "--worker-hosts"]
    assert list(warning["changes"]["flag_names"].values()) == names
    assert advice(BETWEEN, mode="between-graph", **warning["changes"]) == []


def test_a_script_that_starts_its_own_servers_is_run_on_every_role():
    code = TF + "tf.distribute.Server(c).join()\ntf.distribute.ParameterServerStrategy(r)"
    assert facts(code).suggested == {"mode": "parameter-server", "own_servers": True}


def test_the_scripts_options_are_listed_and_arguments_checked_against_them():
    epochs, size = facts(PARSER).options
    assert (epochs.flags, epochs.default, epochs.help) == (
        ["-e", "--epochs"],
        "5",
        "How many passes",
    )
    assert (size.choices, size.required) == (["s", "l"], True)
    assert advice(PARSER, args=["--epo=3", "--size", "s"]) == []
    assert [warning["message"] for warning in advice(PARSER, args=["--epohcs", "3"])] == [
        "The script has no option --epohcs. Did you mean --epochs?",
        "The script requires --size. Add it to the arguments.",
    ]
    assert advice(PARSER, args=["--size=s"], role_flags=True)[0]["changes"] == {"role_flags": False}
    assert advice(PARSER.replace("parse_args", "parse_known_args"), args=["--x"]) == []


@pytest.mark.parametrize(
    ("broken", "kind", "line"),
    [
        ("if x\n    y = 1", "syntax", 4),
        ('print("step t" x)', "syntax", 4),
        ("x = 1\nreturn x", "syntax", 5),
        ("x = (1,\ny = 2", "syntax", 4),
        ("print(f'{x} ok'", "syntax", 4),
        pytest.param("print 'loss', (1,\n 2)\n" * 99, "python-2", 4, id="many-prints"),
    ],
)
def test_a_syntax_error_is_given_by_line_and_the_rest_is_still_read(broken, kind, line):
    found = facts(f"{FIT}{broken}\n")
    assert (found.findings[0].kind, found.findings[0].line) == (kind, line)
    assert found.mode == "multi-worker"


@pytest.mark.parametrize(
    "newer",
    [
        "type Pair = tuple[int, int]",
        "def first[T](items: list[T]) -> T:\n    return items[0]",
        'print(f"{row["loss"]:.2f}")',
        "print(f\"{'\\n'.join(rows)}\")",
        'greeting = t"hello {name}"',
        "try:\n    pass\nexcept KeyError, OSError:\n    pass",
    ],
)
def test_syntax_newer_than_the_portals_python_is_no_error(newer):
    assert facts(f"{newer}\n{FIT}").mode == "multi-worker"
    assert advice(newer) == []


def test_tf1_calls_are_a_warning_only_in_a_tf2_environment():
    code = TF + "x = tf.placeholder(tf.float32)\nwith tf.Session() as s:\n    pass"
    [warning] = advice(code, {"tensorflow": "2.22.0"})
    assert warning["message"].startswith("train.py, line 2:")
    assert "tf.placeholder, tf.Session" in warning["message"]
    assert advice(code, {"tensorflow": "1.15.5"}) == []
    assert advice(code.replace("tensorflow", "tensorflow.compat.v1")) == []


def test_keras_3_fit_over_several_workers_offers_legacy_keras():
    [warning] = advice(FIT, **TWO_WORKERS)
    assert warning["changes"] == {"legacy_keras": True}
    assert advice(FIT, **TWO_WORKERS, legacy_keras=True) == []
    assert advice(FIT, legacy=True, **TWO_WORKERS) == []
    assert advice(FIT, {"tensorflow": "2.15.1", "keras": "2.15.0"}, **TWO_WORKERS) == []
    assert advice(FIT, mode="multi-worker") == []
    assert advice(FIT.replace("model", "scaler"), **TWO_WORKERS) == []
    assert "tf_keras" in advice(f"import keras\n{FIT}", legacy=True, **TWO_WORKERS)[0]["message"]


def test_several_nodes_without_a_strategy_is_a_warning_with_a_fix():
    code = TF + "tf.distribute.MirroredStrategy()"
    [warning] = advice(code, **TWO_WORKERS)
    assert "no distribution strategy" in warning["message"]
    assert advice(code, **{**TWO_WORKERS, **warning["changes"]}) == []


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("hosts = ['node01:2222', 'node02:2222']", "host node01:2222 is hard-coded"),
        ("target = 'grpc://10.1.2.3:8470'", "host 10.1.2.3:8470"),
        ("import os\nos.environ['TF_CONFIG'] = '{}'", "overwrites TF_CONFIG"),
        ("import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '0'", "chooses its own GPUs"),
        (r"open('C:\\Users\\me\\x.csv')", "path on another computer"),
        ("from . import model", "relative import"),
        ("tf.estimator.Estimator(f)", "removed in TensorFlow 2.16"),
        (script_from(notebook("1", "!pip install foo")), "Cell 2: The notebook's shell line `!pip"),
        (script_from(notebook("from google.colab import drive")), "Cell 1: google.colab"),
    ],
)
def test_what_fails_on_a_cluster_is_pointed_out(code, words):
    [warning] = advice(f"{code}\nrole = 'TF_CONFIG'", **TWO_WORKERS, gpus_per_node=1)
    assert words in warning["message"]


def test_harmless_look_alikes_raise_no_warning():
    code = "a = ['/gpu:0', 'loss:0', '12:30', 'http://x.example:8080/a', 'epoch:1000 done']"
    assert facts(code).findings == []
    assert facts(script_from(notebook("%matplotlib inline"))).findings == []


@pytest.mark.parametrize("code", ["(" * 500, "x = " + "1+" * 50_000 + "1", "a" + ".b" * 9000])
def test_code_that_defeats_the_parser_is_a_finding_and_not_a_crash(code):
    assert facts(code).findings


@pytest.mark.filterwarnings("ignore:invalid escape")
@seeded
@given(st.sampled_from([BETWEEN, PARSER, IN_GRAPH]), st.integers(0, 200), st.text("(['\"\\\n :%!"))
def test_mangled_code_is_always_checked(code, place, junk):
    assert facts(code[:place] + junk + code[place + 3 :]).read
