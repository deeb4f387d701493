import pytest

from jobs.clusters import input_parsing

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"


@pytest.mark.parametrize(
    ("text", "address"),
    [
        (" Login.Example.edu\u200b ", ("login.example.edu", None, "")),
        ("ssh -p 2222 asmith@falcon", ("falcon", 2222, "asmith")),
        ("ssh asmith@falcon -p2222", ("falcon", 2222, "asmith")),
        ("ssh://a@uni.edu@falcon:2200/", ("falcon", 2200, "a@uni.edu")),
        ("[::1]:2222", ("::1", 2222, "")),
        ("::1", ("::1", None, "")),
    ],
)
def test_a_host_is_read_however_it_is_given_to_ssh(text, address):
    assert input_parsing.read_address(text) == address


@pytest.mark.parametrize(
    "text",
    ["", "a b", "https://falcon", "falcon:99999", "a..b", 'a"b', "-oX", "a" * 64, "x y@falcon"],
)
def test_what_is_not_a_host_is_refused(text):
    with pytest.raises(ValueError, match=r"host's name|port is|login name"):
        input_parsing.read_address(text)


def test_host_keys_are_read_from_ssh_keyscan():
    assert input_parsing.read_host_keys(
        f"# falcon:22\r\nfalcon {KEY}\r\n\r\n{KEY} root@falcon"
    ) == [KEY]


@pytest.mark.parametrize("line", ["SHA256:abc", KEY[:-8], f"@cert-authority * {KEY}"])
def test_a_bad_host_key_is_named_by_its_line(line):
    with pytest.raises(ValueError, match="Line 2"):
        input_parsing.read_host_keys(f"{KEY}\n{line}")


@pytest.mark.parametrize("text", ["scratch", "/scratch/$USER", "/a\nb", "~bob/x"])
def test_a_folder_must_be_a_plain_full_path(text):
    with pytest.raises(ValueError, match="path"):
        input_parsing.read_folder(text)


def test_set_up_lines_from_a_word_processor_are_tidied():
    pasted = "\ufeffmodule\u00a0–quiet load tf‑2 \\ \r\n  cuda\r\nexport A=“b c” D=‘e’; ls –l\r\n"
    tidy = "module --quiet load tf-2 \\\n  cuda\nexport A=\"b c\" D='e'; ls -l"
    assert input_parsing.tidy_setup(pasted) == tidy


def test_packages_come_from_a_command_or_a_requirements_file():
    pasted = "!pip install -U 'tensorflow[and-cuda]>=2.15,<3' numpy\n\nsix, rich\nx ; os_name=='a'"
    expected = ["tensorflow[and-cuda]>=2.15,<3", "numpy", "six", "rich", "x ; os_name=='a'"]
    assert input_parsing.read_packages(pasted) == expected
    with pytest.raises(ValueError, match="at least one package"):
        input_parsing.read_packages("# nothing\n--no-index")
