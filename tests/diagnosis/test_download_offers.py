"""A job that could not download a file is offered a fetch, to the place where it looks."""

from urllib.parse import parse_qs, urlsplit

import pytest

from jobs.diagnosis import diagnose
from portal.pages.job.remedies import remedies
from tests.harness.machine import OLD_PYTHON, free_port, require
from tests.harness.site import change, write_log
from tests.remote.launcher.attempts import Attempt, runtime

SETS = "https://storage.googleapis.com/tensorflow/tf-keras-datasets"
NO_ROUTE = "[Errno 101] Network is unreachable"
KERAS_2, KERAS_3 = "tf_keras/src/utils/data_utils.py", "keras/src/utils/file_utils.py"


def traceback(error, *calls):
    frames = [f'  File "/env/site-packages/{file}", line 9, in {name}\n' for file, name in calls]
    own = '  File "train.py", line 3, in <module>\n'
    return f"Traceback (most recent call last):\n{own}{''.join(frames)}{error}\n"


def keras_log(url, caller="keras/src/datasets/mnist.py", getter=KERAS_3):
    error = f"Exception: URL fetch failure on {url}: None -- {NO_ROUTE}"
    return traceback(error, (caller, "load_data"), (getter, "get_file"))


def offer(cast, log, reader=None, **record):
    """What the link to Fetch a URL fills in."""
    job = cast.job(state="failed")
    write_log(job, "worker-0", log)
    if "download" in record:
        record["download"] = [each.replace("TOKEN", job.token) for each in record["download"]]
    verdict = {"outcome": "failed", "reason": "task", "task": "worker-0"}
    task = {"state": "exited", "exit_code": 1, **record}
    change(job.attempt, records={"verdict": verdict, "task-worker-0": task})
    change(job, diagnosis=diagnose(job.attempt, "failed", "task"))
    links = [each.url for each in remedies(reader or cast.bob, job) if "/fetch" in each.url]
    found = parse_qs(urlsplit(links[0]).query) if links else {}
    return found.get("url"), "/".join([*found.get("folder", []), *found.get("name", [])])


@pytest.mark.parametrize(
    ("caller", "getter", "place"),
    [
        ("datasets/mnist", KERAS_3, "~/.keras/datasets/set.npz"),
        ("datasets/cifar10", KERAS_2, "~/.keras/datasets/cifar-10-batches-py.tar.gz"),
        ("datasets/cifar10", KERAS_3, "~/.keras/datasets/cifar-10-batches-py-target_archive"),
        ("applications/resnet", KERAS_3, "~/.keras/models/set.npz"),
        ("callbacks/other", KERAS_3, ""),
    ],
)
def test_keras_log_alone_gives_the_url_and_the_usual_place(cast, caller, getter, place):
    log = keras_log(f"{SETS}/set.npz", f"keras/src/{caller}.py", getter)
    assert offer(cast, log) == ([f"{SETS}/set.npz"], place)


def test_all_four_files_of_fashion_mnist_are_offered_at_once(cast):
    log = keras_log(f"{SETS}/train-labels-idx1-ubyte.gz", "keras/src/datasets/fashion_mnist.py")
    urls, place = offer(cast, log)
    assert (len(urls), place) == (4, "~/.keras/datasets/fashion-mnist")
    assert f"{SETS}/t10k-images-idx3-ubyte.gz" in urls


@pytest.mark.parametrize(
    ("reported", "place"),
    [
        ("/scratch/bob/keras/datasets/mine", "/scratch/bob/keras/datasets/mine"),
        ("/tmp/.keras/datasets/mine", "mine"),
        ("/home/bob/muster/TOKEN/code/data/mine", "mine"),
    ],
)
def test_the_tasks_own_word_wins_unless_the_next_job_would_not_look_there(cast, reported, place):
    log = keras_log(f"{SETS}/set?dl=1")
    assert offer(cast, log, download=["", reported]) == ([f"{SETS}/set?dl=1"], place)


def test_torch_hub_names_both_in_its_log_and_only_the_owner_gets_the_offer(cast):
    url, place = "https://download.pytorch.org/models/r.pth", "/home/bob/.cache/torch/r.pth"
    error = f"urllib.error.URLError: <urlopen error {NO_ROUTE}>"
    log = f'Downloading: "{url}" to {place}\n'
    log += traceback(error, ("torch/hub.py", "download_url_to_file"))
    assert offer(cast, log) == ([url], place)
    assert offer(cast, log, reader=cast.alice) == (None, "")


@pytest.mark.slow
@pytest.mark.parametrize("query", ["", "?token=hunter22"])
def test_a_task_reports_the_download_that_it_died_in_but_no_secret(tmp_path, query):
    require(OLD_PYTHON)
    url, place = f"http://127.0.0.1:{free_port()}/set.npz{query}", str(tmp_path / "mine")
    script = f"""
        import urllib.request
        os.environ["no_proxy"] = "*"
        try: urllib.request.urlretrieve({url!r}, {place!r})
        except OSError: raise Exception("URL fetch failure")
    """
    run = Attempt(tmp_path / "run", script, {"runtime": runtime(python=OLD_PYTHON)})
    run.start().finish()
    record = run.status("task-worker-0")
    assert (record["uncaught"], record["download"]) == ("Exception", ["" if query else url, place])
