"""`python -m benchmarks.controllers_up`: `up` with all six controllers. It needs DEVENV_TEST_CONTROLLERS."""

from benchmarks.measuring import heading, row, scratch_lab, timed, up_against_its_critical_path
from tests.support.labs import eventually
from tests.support.metal3_controllers import real_settings


def seconds_to_power_off(lab):
    def power():
        return lab.json("status")["nodes"][1]["power"]

    eventually(lambda: power() == "on" and lab.objects("bmh", "node-1")["status"]["poweredOn"], 120)
    lab.kubectl("patch", "bmh", "node-1", "--type=merge", '--patch={"spec": {"online": false}}')
    return timed(eventually, lambda: power() == "off")[0]


def main():
    with scratch_lab(DEVENV_CONTROLLERS="all", TARGET_NODE_VCPUS=None, **real_settings()) as lab:
        lab.run("prepare")
        heading("All six controllers and two VMs")
        up_against_its_critical_path(lab)
        row("from online: false to off", seconds_to_power_off(lab))


if __name__ == "__main__":
    main()
