import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.errors import Invalid
from jobs.planning.grid import arguments_at, format_grid, parse_grid, points
from jobs.planning.overrides import Conventions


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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("--n 1..3", ["1", "2", "3"]),
        ("--n=1..2,7", ["1", "2", "7"]),
        ("--n 0..25..10 5", ["0", "10", "20", "5"]),
        ("--n 1..-1", ["1", "0", "-1"]),
        ("--n {08..10}", ["08", "09", "10"]),
        ("n: [1..2]", ["1", "2"]),
        ("--n '1..30' ../data ..", ["1..30", "../data", ".."]),
        ("--n 'a,b',c", ["a,b", "c"]),
        ("--n [1,2],[3, 4]", ["[1,2]", "[3, 4]"]),
        ("--n a( b", ["a(", "b"]),
        ("--n 64,64, 32,32", ["64,64", "32,32"]),
        ("--n 64 64,64", ["64", "64,64"]),
        ("--n a=1 b=2", ["a=1", "b=2"]),
        ("--n --fast --slow", ["--fast", "--slow"]),
        ("+n=choice(a, b)", ["a", "b"]),
        ("+n=[64,64]", ["[64,64]"]),
        ("+n={a:1,b:2},['x','y z']", ["{a:1,b:2}", "['x','y z']"]),
        ("+n=range(1,6,2),range(1)", ["1", "3", "5", "0"]),
    ],
)
def test_values_are_ranges_lists_or_quoted_text(text, expected):
    assert list(parse_grid(text).values()) == [expected]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (f"1..{10**29}", "a sweep can have 1,000"),
        ("1..600,1..600", "at least 1,200 runs"),
        ("1..5..0", "step of 0"),
        ("1 .. 5", "without spaces: 1..5"),
        ("1..10, 10..20", "10 is listed twice"),
        *((mixed, "one value?") for mixed in ("1,2, 3", "1, 2,3", "1,2 ,3", "1..3,7 9")),
        *((near, "not a range of whole") for near in ("0.1..0.5", "1...30", "1…30", "1..")),
    ],
)
def test_a_range_that_is_huge_or_mistyped_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        parse_grid(f"--n {values}")


@pytest.mark.parametrize(
    ("name", "known", "key"),
    [
        ("seed", {}, "--seed"),
        ("seed", {"style": "overrides"}, "seed="),
        ("seed", {"arguments": ["model=resnet"]}, "seed="),
        ("seed", {"arguments": ["--name", "a=b"]}, "--seed"),
        ("seed", {"arguments": ["a=1"], "declared_flags": ["--seed"]}, "--seed"),
        ("--seed", {"style": "overrides"}, "--seed"),
        ("+seed", {}, "+seed="),
        ("batch_size", {"declared_flags": ["--batch-size"]}, "--batch-size"),
        ("model.lr", {}, "model.lr="),
        ("model.lr", {"style": "dotted flags"}, "--model.lr"),
        ("model.lr", {"arguments": ["--trainer.devices=2"]}, "--model.lr"),
        ("hydra/launcher", {}, "hydra/launcher="),
        ("eval/f.k", {"declared_flags": ["--gin_param"]}, "--gin_param=eval/f.k="),
        ("--gin_bindings=f.k", {}, "--gin_bindings=f.k="),
        ("--gin.eval/f.k", {}, "--gin.eval/f.k="),
    ],
)
def test_a_name_becomes_a_flag_or_an_override_as_the_script_takes_it(name, known, key):
    grid = parse_grid(f"{name}=1,2", Conventions(**known))
    assert points(grid) == [{key: "1"}, {key: "2"}]


@pytest.mark.parametrize(
    "options",
    [("m.lr=0.1,0.01", "+net=[1, 2]", "seed=1..3"), ("--lr 0.1 0.01", "--a='x --y'", "--seed 1 2")],
)
def test_a_line_from_a_command_may_hold_several_options(options):
    assert parse_grid(" ".join(options)) == parse_grid("\n".join(options))
    assert len(parse_grid(" ".join(options))) == 3


def test_one_override_in_the_box_makes_the_other_names_overrides():
    assert list(parse_grid("seed=1\nmodel.lr=2\n--epochs 3")) == ["seed=", "model.lr=", "--epochs"]


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("m.lr=", ["m.lr=1", "m.lr_min=0"], ["m.lr=2", "m.lr_min=0"]),
        ("m.lr=", ["+m.lr=1"], ["+m.lr=2"]),
        ("++m.lr=", ["m.lr=1"], ["++m.lr=2"]),
        ("m.lr=", ["a=1", "--config-name", "x"], ["a=1", "m.lr=2", "--config-name", "x"]),
        ("m.lr=", ["--gin_param", "m.lr = 1"], ["--gin_param", "m.lr=2"]),
        ("--gin_param=m.lr=", ["--gin_param=m.lr=1"], ["--gin_param=m.lr=2"]),
        ("--gin_param=m.lr=", ["--gin_param=a=1"], ["--gin_param=a=1", "--gin_param=m.lr=2"]),
        ("--lr=", ["--lr", "1", "x"], ["--lr=2", "x"]),
    ],
)
def test_an_override_is_one_argument_in_place_of_any_that_is_given(key, given, expected):
    assert arguments_at({key: "2"}, given) == expected


@given(
    st.sampled_from(["--n", "+n="]),
    st.lists(
        st.text("01.,[]()'\" \\-…", max_size=6)
        | st.sampled_from([*"0123", "..", "--a", "a=1", "choice(1)"]),
        min_size=1,
    ),
)
def test_any_stored_values_come_back_from_the_box_unchanged(key, values):
    assert parse_grid(format_grid({key: values})) == {key: values}


def test_a_long_run_of_numbers_is_written_as_a_range():
    assert format_grid({"seed=": [*map(str, range(1, 31)), "42"]}) == "seed=1..30,42"
