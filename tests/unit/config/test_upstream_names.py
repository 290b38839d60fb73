"""metal3-dev-env's names and defaults, the manual and the example, held against the code."""

import csv
import re
from pathlib import Path

import pytest

from devenv.config import catalog, exports, reference
from devenv.config.retired import RENAMED, WITHOUT_EFFECT
from devenv.config.settings import PROXY_NAMES
from devenv.core.proxies import OF_THE_NETWORK

PROJECT = Path(__file__).parents[3]
TABLE = PROJECT.parent / "shared/upstream/variables.tsv"


@pytest.fixture
def upstream():
    if not TABLE.exists():
        pytest.skip("../shared/upstream/variables.tsv is absent")
    with TABLE.open() as file:
        return {row["name"]: row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)}


def test_every_upstream_name_is_exactly_one_of_honoured_renamed_and_without_effect(upstream):
    read_elsewhere = {"CONFIG", "XDG_CONFIG_HOME", "<ANY>_IMAGE", *PROXY_NAMES}

    def kinds(name):
        honoured = name in read_elsewhere or catalog.find(re.sub("<.*>", "MY", name)) is not None
        return (honoured or name in RENAMED) + (name in WITHOUT_EFFECT)

    assert [name for name in upstream if kinds(name) != 1] == []
    assert [name for name in WITHOUT_EFFECT if catalog.find(name) or name in RENAMED] == []
    assert all(catalog.find(name) for name in RENAMED.values())


def test_plain_defaults_of_a_host_lab_are_upstreams(upstream, resolve):
    ours = exports(resolve(BOOTSTRAP_CLUSTER="kind").settings)
    plain = {name: row["default"] for name, row in upstream.items() if re.fullmatch(r"[^\s$]+", row["default"])}
    differing = {name for name, default in plain.items() if ours.get(name) and ours[name] != default}
    assert differing == {"CAPM3RELEASEBRANCH", "KUBERNETES_VERSION"}  # Ours are those of the newest release.


def test_the_manual_is_current():
    assert (PROJECT / "docs/settings.md").read_text() == reference.page(), reference.__doc__


def test_the_example_changes_nothing_until_uncommented_and_is_then_sound(resolve):
    example = (PROJECT / "config_example.sh").read_text()
    assert resolve(example).settings.given == set()
    resolved = resolve(example.replace("#export", "export"))
    assert resolved.settings.given == set(re.findall(r"#export (\w+)", example))
    assert resolved.notices == []


def test_every_name_from_upstreams_history_takes_effect_or_gets_a_notice(resolve):
    listed = Path(__file__).with_name("historical_names.txt").read_text()
    names = set(re.sub("#.*", "", listed).split()) - set(OF_THE_NETWORK)
    settings = {name for name in names if catalog.find(RENAMED.get(name, name))}
    notices = resolve("".join(f"{name}=1\n" for name in names if name not in settings)).notices
    assert {notice.split()[0] for notice in notices if " has no effect: " in notice} == names - settings


def test_a_former_name_leads_to_todays_setting(resolve):
    resolved = resolve("MANAGE_BR_BRIDGE=n", DEFAULT_HOSTS_MEMORY="8192")
    assert (resolved.settings.target_node_memory, resolved.settings.manage_ext_bridge) == (8192, False)
    assert resolved.notices == []


def test_the_settings_that_a_notice_recommends_exist():
    named = {name for reason in WITHOUT_EFFECT.values() for name in re.findall(r"\b[A-Z][A-Z0-9_]{6,}\b", reason)}
    assert [name for name in named if not catalog.find(name)] == []
