"""A lab's data sets, through the API. No worker runs, so the cluster cannot check a path."""

import pytest

from jobs.models import AuditEntry, Cluster, Dataset

URL = "/api/v1/labs/vision/datasets"
FACES = {"name": "faces", "cluster": "falcon", "path": "/scratch/faces"}


def name_one(cast, user, **changes):
    return cast.api(user).post(URL, FACES | changes, content_type="application/json")


def change(cast, user, dataset, **changes):
    return cast.api(user).patch(f"{URL}/{dataset['id']}", changes, content_type="application/json")


def test_a_member_names_a_data_set_once_and_the_whole_lab_sees_it(cast):
    named = name_one(cast, cast.bob, path=" ~/data//faces/ ", description="Aligned, 128 px")

    assert named.status_code == 201
    assert cast.api(cast.carol).get(URL).json()["items"] == [
        {
            "id": named.json()["id"],
            "name": "faces",
            "cluster": "falcon",
            "path": "/home/bob/data/faces",
            "description": "Aligned, 128 px",
            "author": "bob",
        }
    ]
    assert cast.api(cast.dave).get(URL).status_code == 404
    (again,) = name_one(cast, cast.carol).json()["errors"]
    assert again["message"].startswith("vision already calls /home/bob/data/faces that.")


def test_only_the_author_and_the_labs_admins_change_a_data_set_and_it_is_audited(cast):
    faces = name_one(cast, cast.bob).json()

    assert change(cast, cast.carol, faces, path="/scratch/mine").status_code == 403
    assert cast.api(cast.carol).delete(f"{URL}/{faces['id']}").status_code == 403
    assert change(cast, cast.bob, faces, name="faces").json() == faces
    assert change(cast, cast.bob, faces, path="/scratch/v2").json()["path"] == "/scratch/v2"
    assert cast.api(cast.alice).delete(f"{URL}/{faces['id']}").status_code == 204

    assert not Dataset.objects.exists()
    entries = AuditEntry.objects.filter(lab=cast.vision).order_by("pk")
    assert [(entry.by.username, entry.text) for entry in entries] == [
        ("bob", "Named /scratch/faces on falcon the data set faces."),
        ("bob", "Changed the data set faces on falcon: path to “/scratch/v2”."),
        ("alice", "Removed the data set faces, which was /scratch/v2 on falcon."),
    ]


@pytest.mark.parametrize(
    ("field", "value", "advice"),
    [
        ("name", "my faces", "letters, digits"),
        ("name", "..", "letters, digits"),
        ("path", "faces", "full path"),
        ("path", "/a\0b", "not text"),
        ("path", "~/" + "a" * 998, "at most 1000"),
        ("cluster", "eagle", "vision uses no cluster named “eagle”"),
    ],
    ids=range(6),
)
def test_a_bad_data_set_is_refused_with_the_cause(cast, field, value, advice):
    Cluster.objects.create(name="eagle", scheduler_key="slurm", host="127.0.0.1", port=1)

    (problem,) = name_one(cast, cast.bob, **{field: value}).json()["errors"]

    assert problem["field"] == field
    assert advice in problem["message"]
    assert not Dataset.objects.exists()
