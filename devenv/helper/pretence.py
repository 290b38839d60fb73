"""Lets daemons that were written for root run as the root of a rootless sandbox.

libvirtd and dnsmasq switch to other users and hand files to them, which fails where there is only one user. Such calls
are therefore skipped, and report success. The daemons stay the lab's owner throughout.
"""

import struct

from devenv.helper import linux

# By their numbers on x86_64.
SKIPPED = {
    "chown": 92,
    "fchown": 93,
    "lchown": 94,
    "fchownat": 260,
    "setuid": 105,
    "setgid": 106,
    "setreuid": 113,
    "setregid": 114,
    "setresuid": 117,
    "setresgid": 119,
    "setgroups": 116,
}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NUMBER, ARCHITECTURE, X86_64 = 0, 4, 0xC000003E
RUN_IT, SUCCEED = 0x7FFF0000, 0x00050000


def skip_changes_of_owner() -> None:
    count = len(SKIPPED)
    # Each instruction has its code, how far to jump if true and if false, and its operand.
    program = [
        (LOAD, 0, 0, ARCHITECTURE),
        (JUMP_IF_EQUAL, 0, count + 1, X86_64),
        (LOAD, 0, 0, NUMBER),
        *((JUMP_IF_EQUAL, count - index, 0, number) for index, number in enumerate(SKIPPED.values())),
        (RETURN, 0, 0, RUN_IT),
        (RETURN, 0, 0, SUCCEED),
    ]
    linux.filter_calls(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
