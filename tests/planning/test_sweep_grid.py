import pytest

from jobs.errors import Invalid
from jobs.planning.grid import arguments_at, format_grid, parse_grid, points


@pytest.mark.parametrize(
    "text",
    [
        "--lr 0.1 0.01",
        "--lr=0.1,0.01",
        "--lr 0.1, 0.01\r\n\r\n",
        "lr: [0.1, 0.01]",
        "lr = 0.1 , 0.01",
        "—lr “0.1” “0.01”",
    ],
)
def test_a_list_is_read_however_it_is_typed(text):
    assert parse_grid(text) == {"--lr": ["0.1", "0.01"]}


def test_values_may_hold_spaces_and_commas():
    grid = parse_grid("--tag 'a b' c\n--layers 64,64 128,128")
    assert grid == {"--tag": ["a b", "c"], "--layers": ["64,64", "128,128"]}
    assert parse_grid(format_grid(grid)) == grid


def test_an_option_listed_twice_is_refused():
    with pytest.raises(ValueError, match="--lr is listed twice"):
        parse_grid("--lr 1\nlr 2")


def test_lists_multiply():
    assert points({"--a": ["1", "2"], "-b": ["x"]}) == [
        {"--a": "1", "-b": "x"},
        {"--a": "2", "-b": "x"},
    ]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "List an option"),
        ({"--lr": []}, "values to try after --lr"),
        ({"--0.1": ["0.2"]}, "option's name"),
        ({f"--{name}": list("0123456789") for name in "abcdefghi"}, "1,000,000,000 runs"),
    ],
)
def test_a_grid_that_cannot_run_is_refused(grid, message):
    with pytest.raises(Invalid, match=message):
        points(grid)


@pytest.mark.parametrize(
    ("given", "value", "expected"),
    [
        ("--epochs 5", "2", "--epochs 5 --lr 2"),
        ("--lr 1 --epochs 5", "2", "--lr 2 --epochs 5"),
        ("--lr -1 x", "2", "--lr 2 x"),
        ("--lr=1 --lr-decay 3", "2", "--lr=2 --lr-decay 3"),
        ("--lr --epochs 5", "2", "--lr 2 --epochs 5"),
        ("-- --lr", "2", "--lr 2 -- --lr"),
        ("", "-1e-3", "--lr=-1e-3"),
    ],
)
def test_a_swept_value_replaces_the_one_already_given(given, value, expected):
    assert arguments_at({"--lr": value}, given.split()) == expected.split()
