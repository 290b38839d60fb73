"""`devenv env`, and what becomes of its output in a shell."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devenv.config import exports, shell_exports

LIB = Path(__file__).parents[3] / "lib"
VARIED = """
NUM_NODES=3 IP_STACK=v4v6 VM_TRUNK_VLANS=100,200 VM_DATA_DISKS=1536M:xfs,2T BMC_PASSWORD=" it's \\$x "
NODE_1_VM_DATA_DISKS=none NODE_1_VM_TRUNK_VLANS=none NODE_2_MAC=52:54:00:00:00:01 DEVENV_CONTROLLERS=none
EXTRA_NETWORK_NAMES="a b" A_NETWORK_SUBNET_V4=10.1.0.0/24 B_NETWORK_SUBNET_V6=fd01::/64
"""


def after_eval(variables, environ):
    command = ["bash", "-c", 'eval "$1"; exec env -0', "bash", shell_exports(variables)]
    output = os.fsdecode(subprocess.run(command, env=environ, capture_output=True, check=True).stdout)
    return dict(item.split("=", 1) for item in output.split("\0") if item)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(st.text(st.sampled_from("'\"`$\\!;&(){} \n*~#aé")), min_size=8, max_size=8))
def test_text_stays_text(texts):
    variables = {f"V{index}": text for index, text in enumerate(texts)}
    assert variables.items() <= after_eval(variables, {"PATH": os.environ["PATH"]}).items()


def test_a_name_cannot_carry_a_command():
    with pytest.raises(ValueError, match="cannot name"):
        shell_exports({"A;true": ""})


@pytest.mark.parametrize("config", ["", VARIED, "NODES_PLATFORM=fake", "BUILD_CAPM3_LOCALLY=true MANAGE_PRO_BRIDGE=n"])
def test_a_shell_that_evaluated_the_exports_gives_the_same_lab(resolve, environ, config):
    first = resolve(config).settings
    shell = after_eval(exports(first, {"IRONIC_PASSWORD": "generated", "KUBECONFIG": "/lab/kubeconfig"}), environ)
    for again in (resolve(config, **shell), resolve("", **shell)):
        assert again.notices == []
        assert again.settings.model_copy(update={"variables": first.variables}) == first


def test_such_a_shell_does_not_pin_defaults_or_flags(resolve, environ):
    shell = after_eval(exports(resolve(flags={"NUM_NODES": "3"}).settings), environ) | {"NAMESPACE": "edited"}
    other = resolve("PROVISIONING_NETWORK=10.0.0.0/24", lab="other", remembered={"NUM_NODES": "5"}, **shell).settings
    assert (other.working_dir.name, other.num_nodes, other.namespace) == ("other", 5, "edited")
    assert other.ironic_url == "https://10.0.0.2:6385/v1/"


def test_the_users_own_variables_are_left_alone(resolve):
    names = exports(resolve(https_proxy="http://proxy", OS="x", GOPATH="/a:/b").settings).keys()
    assert not names & {"OS", "HOME", "USER", "PATH", "GOPATH", "HTTP_PROXY", "XDG_CONFIG_HOME", "LIBVIRT_DEFAULT_URI"}


def source_from_a_checkout(tmp_path, cli, name):
    """The real lib folder, beside a devenv-cli that shows how it was called or fails."""
    checkout = tmp_path / "a checkout"
    shutil.copytree(LIB, checkout / "lib", symlinks=True)
    (checkout / "devenv-cli").write_text(f"#!/bin/sh\n{cli}\n")
    (checkout / "devenv-cli").chmod(0o755)
    script = f'set -euo pipefail; source "a checkout/lib/{name}.sh"; echo "$SEEN from $PWD"'
    return subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ["images", "releases", "ironic_basic_auth", "ironic_tls_setup", "common", "network"])
def test_each_lib_name_evaluates_env_in_the_checkout(tmp_path, name):
    result = source_from_a_checkout(tmp_path, """echo "SEEN='$1 in $PWD'" """, name)
    assert result.stdout == f"env in {tmp_path}/a checkout from {tmp_path}\n"


def test_lib_fails_when_env_does(tmp_path):
    assert source_from_a_checkout(tmp_path, "exit 2", "common").returncode == 2
