"""`python -m benchmarks.definitions`: networks, disks and domains for 20 nodes, beside a serial libvirt-python loop."""

import os
import statistics
from dataclasses import replace

import libvirt

from benchmarks.measuring import heading, row, scratch_lab, timed
from devenv.backends import hypervisor
from devenv.backends.templates import render
from devenv.components.nodes.libvirt_objects import POOL
from devenv.config import restore
from devenv.core import facts
from devenv.engine import runner
from devenv.engine.ledger import Ledger
from devenv.labs import factory

NODES, RUNS = 20, 7


def clear(assembly):
    with hypervisor.connected(assembly.platform.uri) as daemon:
        for domain in daemon.domains().values():
            daemon.remove_domain(domain)
        for network in daemon.networks().values():
            daemon.remove_network(network)
        pool = daemon.pools()[POOL]
        for volume in pool.listAllVolumes():
            volume.delete()
        pool.destroy()
        pool.undefine()


def serial_loop(assembly):
    """The same XML, rendered before the clock starts."""
    lab, objects = assembly.lab, assembly.platform.objects
    networks = [objects.network(network).xml for network in lab.networks]
    volumes = [render("libvirt/volume.xml", disk=n.root_disk, uid=os.getuid(), gid=os.getgid()) for n in lab.nodes]
    domains = [objects.domain(node).xml for node in lab.nodes]
    pool_xml = objects.pool(POOL, lab.layout.pool)

    def loop():
        connection = libvirt.open(assembly.platform.uri)
        for xml in networks:
            network = connection.networkDefineXML(xml)
            network.setAutostart(True)
            network.create()
        pool = connection.storagePoolDefineXML(pool_xml)
        pool.setAutostart(True)
        pool.create()
        for volume, domain in zip(volumes, domains, strict=True):
            pool.createXML(volume)
            connection.defineXML(domain)
        connection.close()

    return timed(loop)[0]


def devenv_steps(assembly):
    steps = [replace(step, needs=()) for step in assembly.platform.steps() if step.name in ("networks", "vms")]
    return timed(runner.run, steps, lambda event: None)[0]


def main():
    with scratch_lab(NUM_NODES=0) as lab:
        lab.run("configure")
        ledger = Ledger.read(lab.ledger.parent)
        assembly = factory.assemble(
            restore(ledger.get(facts.SETTINGS) | {"NUM_NODES": str(NODES)}, lab.environment), ledger
        )
        runs = []
        for _ in range(RUNS):
            clear(assembly)
            loop = serial_loop(assembly)
            clear(assembly)
            runs.append((loop, devenv_steps(assembly), devenv_steps(assembly)))
        loop, making, existing = map(statistics.median, zip(*runs, strict=True))
        heading(f"Networks, disks and domains for {NODES} nodes, median of {RUNS}")
        row("making them", making, "the serial loop", loop, "1")
        row("when they exist", existing, "the serial loop", loop, "about 0.2")


if __name__ == "__main__":
    main()
