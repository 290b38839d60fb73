"""Awkward text in the files that we write, as the real programs read it."""

import json
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from devenv.backends import templates
from devenv.backends.commands import find_program
from tests.support.labs import warm_cache

AWKWARD = st.text("ab\"'$%&<>#;:,\\{}[]= é", min_size=1, max_size=12)
READ_WITH_OSLO = """
import json, sys
from oslo_config import cfg
names = [f"o{number}" for number in range(int(sys.argv[2]))]
cfg.CONF.register_opts([cfg.StrOpt(name) for name in names])
cfg.CONF(["--config-file", sys.argv[1]])
print(json.dumps([cfg.CONF[name] for name in names]))
"""


def test_oslo_reads_back_what_was_meant(tmp_path):
    python = next(folder / "bin/python" for folder in warm_cache() if (folder / "bin/ironic").exists())

    @settings(derandomize=True, max_examples=4, deadline=None, database=None)
    @given(st.lists(AWKWARD, min_size=150, max_size=150))
    def reads_back(values):
        path = tmp_path / "ironic.conf"
        path.write_text("[DEFAULT]\n" + "".join(f"o{n} = {templates.oslo(value)}\n" for n, value in enumerate(values)))
        output = subprocess.check_output([python, "-c", READ_WITH_OSLO, path, str(len(values))])
        assert json.loads(output) == values

    reads_back()


def test_dnsmasq_reads_back_what_was_meant(tmp_path):
    warm_cache()

    @settings(derandomize=True, max_examples=40, deadline=None, database=None)
    @given(AWKWARD)
    def finds_the_file(name):
        (included := tmp_path / f"x{name}").write_text("port=0\n")
        (tmp_path / "main.conf").write_text(f"conf-file={templates.quoted(included)}\n")
        subprocess.run([find_program("dnsmasq"), "--test", f"--conf-file={tmp_path}/main.conf"], check=True)

    finds_the_file()
