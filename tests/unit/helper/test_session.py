import json
import subprocess

from devenv.helper.command import HELPER


def test_an_operation_that_outlives_its_command_ends_in_silence(tmp_path):
    (tmp_path / "file").touch()
    call = {"id": 0, "operation": "remove", "request": {"path": str(tmp_path / "file")}, "environment": {}}
    pipe = subprocess.PIPE
    with subprocess.Popen([*HELPER, "session"], stdin=pipe, stdout=pipe, stderr=pipe, text=True) as session:
        assert session.stdout.readline() == "ready\n"
        session.stdout.close()
        print(json.dumps(call), file=session.stdin)
        session.stdin.close()
        assert session.stderr.read() == ""
    assert not (tmp_path / "file").exists()
