import pytest

from devenv.backends import commands


def test_a_slow_reader_gets_all_of_a_long_input():
    assert commands.run(["sh", "-c", "sleep 0.5; wc -c"], stdin="é" * 1_000_000, timeout=30).strip() == "2000000"


def test_a_program_that_outlasts_its_deadline_is_quoted():
    with pytest.raises(commands.CommandError, match="sh did not end in 1 s:\n  half way"):
        commands.run(["sh", "-c", "echo half way; sleep 60"], timeout=1)
