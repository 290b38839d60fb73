"""A host lab adds its entries to the user's kubeconfig and clusterctl.yaml, and keeps the rest."""

import pytest
import yaml

from devenv.backends.clusterctl_config import with_provider, without_ours
from devenv.backends.kubeconfig import SECTIONS, Kubeconfig
from devenv.errors import UsageError

IPAM = {"name": "metal3", "type": "IPAMProvider", "url": "/a: b/#c.yaml"}
CONFIGS = [
    "",
    "# Mine\nEXP_MACHINE_POOL: true\n",
    "providers:\n- name: mine\n  type: CoreProvider\nLAST: 1\n",
    "providers:  # Mine\n\n    # First\n    - name: mine\n",
    "providers:\nLAST: 1\n",
]


def entries(name):
    return {section: {"name": name, section.removesuffix("s"): {"of": name}} for section in SECTIONS}


@pytest.mark.parametrize("text", CONFIGS)
def test_a_provider_is_added_once_and_leaves_no_trace(text):
    edited = with_provider(text, IPAM)
    assert yaml.safe_load(edited)["providers"][0] == IPAM
    assert with_provider(edited, IPAM) == edited
    assert without_ours(edited) == text


def test_the_users_own_entry_wins():
    text = "providers:\n- {name: metal3, type: IPAMProvider, url: mine}\n"
    assert with_provider(text, IPAM) == text


def test_a_layout_with_no_safe_place_is_left_alone():
    assert with_provider("providers: [{name: mine}]\n", IPAM) is None


def test_providers_that_the_user_put_under_our_heading_stay():
    assert without_ours(with_provider("", IPAM) + "- name: mine\n") == "providers:\n- name: mine\n"


def test_a_context_comes_and_goes_through_a_link(tmp_path):
    (tmp_path / "config").symlink_to(tmp_path / "real")
    kubeconfig = Kubeconfig(tmp_path / "config")
    kubeconfig.add("work", entries("work"))
    before = kubeconfig.read()
    kubeconfig.add("kind-kind", entries("kind-kind"))
    assert (kubeconfig.current_context, kubeconfig.entries("kind-kind")) == ("kind-kind", entries("kind-kind"))
    kubeconfig.remove("kind-kind", fall_back_to="work")
    assert kubeconfig.read() == before
    assert kubeconfig.path.is_symlink()
    assert kubeconfig.path.stat().st_mode & 0o777 == 0o600


def test_a_context_that_the_user_has_since_chosen_stays_current(tmp_path):
    kubeconfig = Kubeconfig(tmp_path / "config")
    for name in "work", "kind-kind", "home":
        kubeconfig.add(name, entries(name))
    kubeconfig.remove("kind-kind", fall_back_to="work")
    assert kubeconfig.current_context == "home"


@pytest.mark.parametrize("text", ["a: [", "words", "clusters: 3"])
def test_a_broken_kubeconfig_is_never_overwritten(tmp_path, text):
    (tmp_path / "config").write_text(text)
    with pytest.raises(UsageError, match="as a kubeconfig"):
        Kubeconfig(tmp_path / "config").add("kind-kind", entries("kind-kind"))
    assert (tmp_path / "config").read_text() == text
