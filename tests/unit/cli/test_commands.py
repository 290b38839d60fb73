"""The commands that need no root, daemon or network."""

import json
import subprocess
import sys

import pytest

from devenv.cli.main import main
from tests.support.labs import CHECKOUT, Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def traces(lab):
    return {path for path in lab.folder.rglob("*") if path.is_file() and path != lab.config}


def test_help_imports_no_heavy_library():
    code = "import sys; from devenv.cli.main import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "Build the lab" in output
    assert not {"pydantic", "rich", "httpx", "kubernetes", "jinja2", "yaml"} & set(output.split())


def test_plan_lists_a_new_lab_and_changes_nothing(lab):
    plan = lab.json("plan", "--nodes", "3")
    assert plan["schema"] == 1
    assert {"step": "vms", "action": "create", "resource": "domain node_2"} in plan["changes"]
    assert {"step": "ironic", "action": "create", "resource": "service ironic"} in plan["changes"]
    assert "ironic" not in {change["step"] for change in lab.json("plan", "--until", "configure")["changes"]}
    assert traces(lab) == set()


def test_render_writes_only_where_it_is_told(lab):
    lab.run("render", "out", "--nodes", "1")
    written = {str(path.relative_to(lab.folder / "out")) for path in traces(lab)}
    assert {"ironic_nodes.json", "bmhosts_crs.yaml", "bmhs/node_0.yaml", "libvirt/node_0.xml"} <= written


def test_env_works_before_up_and_is_safe_to_evaluate(lab):
    lab.set(IRONIC_PASSWORD="$(touch pwned) 'x' \"y\"", NUM_NODES=5)
    variables = lab.json("env")
    assert (variables["NUM_NODES"], variables["KUBECONFIG"]) == ("5", str(lab.working_dir / "kubeconfig"))
    script = lab.run("env").stdout + 'printf %s "$IRONIC_PASSWORD"'
    shell = subprocess.run(["bash", "-euc", script], cwd=lab.folder, capture_output=True, text=True, check=True)
    assert shell.stdout == lab.settings["IRONIC_PASSWORD"]
    assert traces(lab) == set()


def test_a_flag_beats_the_file_which_beats_the_environment(lab):
    lab.environment["NUM_NODES"] = "7"
    assert lab.json("env")["NUM_NODES"] == "7"
    lab.set(NUM_NODES=5)
    assert (lab.json("env")["NUM_NODES"], lab.json("env", "--nodes", "0")["NUM_NODES"]) == ("5", "0")


def test_mistakes_end_up_with_status_2_before_anything_changes(lab):
    lab.set(BMC_DRIVER="telepathy")
    errors = lab.run("up", "--nodes", "many", status=2).stderr
    assert "telepathy" in errors
    assert "many" in errors
    assert traces(lab) == set()


def test_a_folder_with_somebody_elses_pool_is_refused(lab):
    (lab.working_dir / "pool").mkdir(parents=True)
    assert "will neither use nor delete it" in lab.run("up", status=2).stderr
    lab.run("down", "--purge")
    assert (lab.working_dir / "pool").is_dir()


def test_commands_on_a_lab_that_does_not_exist(lab):
    for command in ["status"], ["verify"], ["logs"], ["console", "0"], ["exec", "true"]:
        assert "there is no lab named test" in lab.run(*command, status=1).stderr
    assert json.loads(lab.run("list", "--json").stdout)["labs"] == []
    lab.run("down")
    assert traces(lab) == set()


def test_completion_offers_commands_and_labs(lab):
    assert "complete -o nosort -F" in lab.run("completion", "bash").stdout
    lab.ledger.parent.mkdir(parents=True)
    lab.ledger.touch()
    for words, offer in ("devenv sta", "plain,status"), ("devenv down --lab t", "plain,test"):
        lab.environment |= {
            "_DEVENV_COMPLETE": "bash_complete",
            "COMP_WORDS": words,
            "COMP_CWORD": str(words.count(" ")),
        }
        assert lab.run().stdout.split() == [offer]


def test_the_manual_has_every_command(lab):
    manual = (CHECKOUT / "docs/commands.md").read_text()
    assert [name for name in main.commands if f"`{name}" not in manual] == []


def test_doctor_and_up_report_every_problem_of_the_host_at_once(lab):
    assert lab.json("doctor")["ok"]
    lab.set(TARGET_NODE_MEMORY=2**24, WORKING_DIR="/proc/devenv")
    for command in "doctor", "up":
        done = lab.run(command, status=3)
        assert "FAIL - memory and swap: found" in done.stdout + done.stderr
        assert "FAIL - free space for /proc/devenv: found 0.0 GiB, needed 1.0 GiB" in done.stdout + done.stderr
    assert traces(lab) == set()
