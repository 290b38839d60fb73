import pytest

from devenv.labs.embedded.snapshots import definitions


def domain(lab, devices="", top=""):
    return f"""<domain>{top}<metadata><n:node xmlns:n="urn:metal3:devenv" lab="{lab}" revision="{lab}"/></metadata>
      <devices>
        <disk type="file" device="disk"><source file="/{lab}/node_0.qcow2"/><backingStore/><target dev="sda"/></disk>
        <serial><log file="/{lab}/console"/></serial>{devices}
      </devices></domain>"""


def test_a_saved_domain_takes_this_labs_files_and_keeps_its_media():
    medium = '<disk type="file" device="cdrom"><source file="/var/lib/libvirt/images/boot.img"/></disk>'
    xml = definitions.relocated(
        saved := domain("old", medium, "<resource><partition>/machine</partition></resource>"), domain("new")
    )
    assert ("old" in xml, "backingStore" in xml, xml.count("new"), "boot.img" in xml) == (False, False, 4, True)
    assert list(definitions.foreign_parts(saved, domain("new"))) == []


@pytest.mark.parametrize(
    ("devices", "top", "part"),
    [
        ('<disk type="file" device="disk"><source file="/etc/x"/><target dev="vdz"/></disk>', "", "/etc/x"),
        ('<disk type="file"><source file="/var/lib/libvirt/../x"/></disk>', "", "/var/lib/libvirt/../x"),
        ('<disk type="block"><source dev="/dev/x"/></disk>', "", "a disk that is no file"),
        ('<channel type="file"><source path="etc/x"/></channel>', "", "etc/x"),
        ("<emulator>/tmp/x</emulator>", "", "/tmp/x"),
        ("<filesystem/>", "", "<filesystem>"),
        ("", "<os><nvram>/etc/x</nvram></os>", "/etc/x"),
        ("", '<q:commandline xmlns:q="qemu"/>', "<{qemu}commandline>"),
    ],
)
def test_what_a_saved_domain_would_use_outside_the_lab_is_found(devices, top, part):
    assert list(definitions.foreign_parts(domain("old", devices, top), domain("new"))) == [part]
