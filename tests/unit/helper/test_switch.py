from devenv.helper.switch import Port, Switch

A, B, EVERYONE = b"\x02" + b"a" * 5, b"\x02" + b"b" * 5, b"\xff" * 6
PAYLOAD = b"\x08\x00hello"
WIDE, NARROW = Port(1, (100, 200), True), Port(2, (100,), True)
LAB_100, LAB_200 = Port(3, (100,), False), Port(4, (200,), False)


def frame(to, sender, vlan=None):
    return to + sender + (b"\x81\x00" + vlan.to_bytes(2) if vlan else b"") + PAYLOAD


def switch():
    return Switch([WIDE, NARROW, LAB_100, LAB_200])


def test_a_frame_reaches_the_members_of_its_vlan_tagged_as_each_expects():
    sent = frame(EVERYONE, A, 100)
    assert dict(switch().forward(WIDE, sent)) == {NARROW: sent, LAB_100: frame(EVERYONE, A)}
    assert dict(switch().forward(LAB_200, frame(EVERYONE, A))) == {WIDE: frame(EVERYONE, A, 200)}


def test_unlisted_untagged_and_double_tagged_frames_are_dropped():
    assert not list(switch().forward(NARROW, frame(EVERYONE, A, 200)))
    assert not list(switch().forward(NARROW, frame(EVERYONE, A)))
    assert not list(switch().forward(LAB_100, frame(EVERYONE, A, 200)))


def test_it_learns_where_an_address_is_in_each_vlan():
    learning = switch()
    list(learning.forward(NARROW, frame(EVERYONE, B, 100)))
    assert list(dict(learning.forward(WIDE, frame(B, A, 100)))) == [NARROW]
    assert list(dict(learning.forward(WIDE, frame(B, A, 200)))) == [LAB_200]
