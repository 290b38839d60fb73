"""Bash evaluates the file, however it was saved."""

import codecs

import psutil
import pytest

from devenv.config import Request, exports, load, shell
from devenv.engine.waiting import wait_for
from devenv.errors import UsageError

CLEAN = """\
# A lab
source "$(dirname "${BASH_SOURCE[0]}")/shared.sh"

if [[ $USER == me ]]; then
  export NUM_NODES="${WANTED:-3}"
fi
BOOT_MODE=legacy
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "  \n").encode(),
        CLEAN.rstrip().encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("A lab", "Ein Gerät").encode("latin-1"),
    ],
    ids=["clean", "crlf", "cr", "spaces", "no-newline", "bom", "utf-16", "latin-1"],
)
def test_a_file_gives_the_same_lab_however_it_was_saved(resolve, tmp_path, saved):
    (tmp_path / "shared.sh").write_text("NAMESPACE=mine\n")
    resolved = resolve(saved)
    settings = resolved.settings
    assert (settings.num_nodes, settings.boot_mode, settings.namespace) == (3, "legacy", "mine")
    assert resolved.notices == []


@pytest.mark.parametrize(
    "preamble",
    [
        "echo NUM_NODES=9; echo oops >&2",
        "set -euxo pipefail",
        "IFS=:; set -f; cd /",
        "trap 'echo bye' EXIT",
        "read -r answer || true",
        "export X=$(false)",
        "set -- a b; PATH=/nowhere",
        "shopt -s nullglob",
    ],
)
def test_what_else_the_file_does_leaves_the_result_alone(resolve, preamble):
    assert resolve(f"{preamble}\nNUM_NODES=4\n").settings.num_nodes == 4


@pytest.mark.parametrize("options", ["", "set -e"])
def test_a_false_condition_on_the_last_line_is_no_failure(resolve, options):
    assert resolve(f"{options}\nNUM_NODES=4\n[[ -n $CI ]] && NUM_NODES=1\n").settings.num_nodes == 4


def test_an_array_is_its_words(resolve):
    assert resolve("VM_TRUNK_VLANS=(200 100)").settings.vm_trunk_vlans == (100, 200)


def test_a_file_can_use_what_upstream_sets_before_reading_it(resolve, tmp_path):
    settings = resolve("BMOPATH=$GOPATH/bmo\nCAPM3PATH=$SCRIPTDIR/capm3").settings
    assert (settings.bmopath, settings.capm3path) == (tmp_path / "home/go/bmo", tmp_path / "capm3")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "line", ["if then", "NUM_NODES = 3", "false", "source missing.sh", ": ${TOKEN:?}", 'X="open', "X=(", "export A-B=1"]
)
def test_a_failure_names_the_file_and_line(refusal, tmp_path, line, newline):
    assert f"{tmp_path}/config_me.sh: line 2" in refusal(f"A=1{newline}{line}{newline}B=2{newline}")


def test_a_failure_in_a_sourced_file_names_that_file(refusal, tmp_path):
    (tmp_path / "other.sh").write_text("\n\nfalse\n")
    assert "other.sh: line 3" in refusal("source ./other.sh")


@pytest.mark.parametrize("line", ["exit 0", "exit 3", "return 1"])
def test_a_file_that_gives_up_is_an_error(refusal, line):
    assert "before its end" in refusal(f"{line}\nNUM_NODES=4")


def test_a_file_that_hangs_is_ended_with_its_children(tmp_path, environ):
    config = tmp_path / "slow.sh"
    config.write_text(f"tail -f {config} &\nwait\n")
    with pytest.raises(UsageError, match="did not finish within"):
        shell.evaluate(config, environ, tmp_path, time_limit=0.5)

    def is_gone():
        return all(str(config) not in (process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"]))

    assert wait_for("the file's child to end", is_gone, timeout=30)


def test_huge_and_binary_files_are_refused(refusal):
    assert "limit of 10 MB" in refusal(b"#" * 10_000_001)
    assert "is not text" in refusal(b"\x7fELF\0\0")


def test_the_flag_beats_the_variable_which_beats_the_usual_file(tmp_path, environ):
    for name, count in (("config_me.sh", 3), ("variable.sh", 4), ("flag.sh", 5)):
        (tmp_path / name).write_text(f"NUM_NODES={count}")

    def count(flag=None, **variables):
        return exports(load(Request("a", flag, environ=environ | variables, cwd=tmp_path)).settings)["NUM_NODES"]

    assert [count(), count(CONFIG="variable.sh"), count(tmp_path / "flag.sh", CONFIG="variable.sh")] == ["3", "4", "5"]


def test_a_named_file_must_exist(refusal):
    assert "missing.sh: No such file" in refusal(CONFIG="missing.sh")
