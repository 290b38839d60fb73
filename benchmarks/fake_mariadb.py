"""Puts an embedded lab's Ironic on MariaDB, to see whether that beats SQLite."""

import contextlib
import getpass
import subprocess

from devenv.backends import commands
from devenv.backends.ironic_environment import ironic_environment
from devenv.backends.packages import install, missing_packages
from tests.support.labs import CACHE, eventually

# As unsafe as the lab's SQLite, which does not wait for the disk either.
OPTIONS = "--skip-networking", "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0"


@contextlib.contextmanager
def database_of(lab):
    """Yields the server's process id."""
    if names := missing_packages(["mariadb"]):
        install(names)
    socket, config, first = (lab.folder / name for name in ("mariadb.sock", "mariadb.conf", "first.sql"))
    place = "--no-defaults", f"--datadir={lab.folder}/mariadb", f"--user={getpass.getuser()}"
    commands.run(["mariadb-install-db", *place])
    first.write_text("CREATE DATABASE ironic;\n")
    argv = [commands.find_program("mariadbd"), *place, *OPTIONS, f"--socket={socket}", f"--init-file={first}"]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as server:
        try:
            eventually((lab.folder / "mariadb/ironic").exists)
            config.write_text(f"[database]\nconnection = mysql+pymysql://ironic@/ironic?unix_socket={socket}\n")
            ironic = ironic_environment(CACHE, version=None, source=None, sushy_source=None, emulators=False).ensure()
            commands.run([ironic / "bin/ironic-dbsync", f"--config-file={config}", "create_schema"])
            lab.set(DEVENV_IRONIC_CONFIG=config)
            yield server.pid
        finally:
            server.kill()
