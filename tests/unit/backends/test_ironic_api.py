"""A busy Ironic may carry out a change whose answer never arrives, and then refuses the repeat."""

import httpx
import pytest

from devenv.backends.ironic_api import IronicApi, IronicError
from devenv.engine.waiting import NotYetError

LOST = None
MOVED_ON = 400, 'The requested action "inspect" can not be performed on node "n" while it is in state "inspect wait".'
LOCKED = 409, "Node n is locked by host devenv"


def answering(*answers):
    """An API with these answers to give, and the list of those not yet given."""
    left = list(answers)

    def answer(request):
        if (reply := left.pop(0)) is LOST:
            raise NotYetError("no answer")
        return httpx.Response(reply[0], text=reply[1])

    client = httpx.Client(base_url="http://ironic.invalid", transport=httpx.MockTransport(answer))
    return IronicApi(lambda: client), left


@pytest.mark.parametrize(
    ("change", "answers"),
    [
        (lambda api: api.move("n", "inspect"), [LOST, LOCKED, MOVED_ON]),
        (lambda api: api.create_node({}), [LOST, (409, "A node with name n already exists.")]),
        (lambda api: api.delete_node("n"), [(202, ""), LOST, (404, "Node n could not be found.")]),
    ],
)
def test_the_refusal_of_a_repeat_means_that_it_is_done(change, answers):
    api, left = answering(*answers)
    change(api)
    assert left == []


@pytest.mark.parametrize("answers", [[MOVED_ON], [LOCKED, MOVED_ON], [LOST, (400, "The node is in maintenance.")]])
def test_other_refusals_stand(answers):
    api, _ = answering(*answers)
    with pytest.raises(IronicError):
        api.move("n", "inspect")
