"""Runs virtualbmc for one domain, so that each BMC is a service that comes and goes with its node."""

import configparser
import sys

from virtualbmc.vbmc import VirtualBMC

config = configparser.ConfigParser()
config.read(sys.argv[1], encoding="utf-8")
section = config["VirtualBMC"]
VirtualBMC(**{**section, "port": section.getint("port")}).listen(timeout=1)
