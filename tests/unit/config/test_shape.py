import pytest

from devenv.config import shape


def test_a_snapshot_passes_on_no_path_and_no_program():
    saved = {
        "NUM_NODES": "3",
        "NODE_1_BOOT_MODE": "legacy",
        "WORKING_DIR": "/x",
        "BMO_BINARY": "/x",
        "NODES_FILE": "/x",
    }
    saved |= {"IRONIC_CERT_FILE": "/x", "OS_DEFAULT__LOG_FILE": "/x", "variable HOME": "/x"}
    passed = shape.of_a_snapshot(saved | {"train": '{"name": "main", "bmo": "../../elsewhere"}'})
    assert "elsewhere" not in passed.pop("train")
    assert passed == {"NUM_NODES": "3", "NODE_1_BOOT_MODE": "legacy"}


@pytest.mark.parametrize(
    ("then", "now", "differences"),
    [
        ({"TARGET_NODE_MEMORY": "4G"}, {"TARGET_NODE_MEMORY": "4096", "NUM_NODES": "2", "CLUSTER_NAME": "x"}, []),
        ({}, {"NODE_0_VM_RNG": "false"}, ["NODE_0_VM_RNG was not set, and is false now"]),
        ({"BMC_PASSWORD": "secret"}, {}, ["BMC_PASSWORD was given, and is not set now"]),
        ({"IP_STACK": "v4"}, {"IP_STACK": "v4v6"}, ["IP_STACK was v4, and is v4v6 now"]),
    ],
)
def test_only_other_values_of_the_shape_differ(then, now, differences):
    assert shape.differences(then, now) == differences
