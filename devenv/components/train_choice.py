"""Which release train a lab has: the one that it has recorded, a pinned one, or one that has to be found."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from devenv.backends.cache import fingerprint
from devenv.backends.files import File
from devenv.components.releases import ASSETS, MODULES, Releases, companions_in, contracts_in, order
from devenv.config import Settings, trains
from devenv.config.trains import MAIN, OF_THE_CHECKOUT, Pins, Series
from devenv.core.proxies import using_proxies
from devenv.errors import DevenvError, InterruptError, UsageError
from devenv.model.lab import LabSpec
from devenv.model.trains import Train

TITLES = {"capm3": "CAPM3", "ipam": "IPAM", "capi": "Cluster API", "bmo": "BMO", "irso": "IrSO"}
LOCAL_IMAGES = {"bmo": "BARE_METAL_OPERATOR"}


def describe(train: Pins) -> str:
    return ", ".join(f"{title} {trains.pinned(train, project)}" for project, title in TITLES.items())


@dataclass
class TrainChoice:
    """`settings` have the train that they ask for, and `kept` are those that the lab has, the one to prefer first."""

    settings: Settings
    kept: list[Pins]

    def choose(self, *, update: bool = False) -> tuple[Pins, list[str]]:
        """The train, and notices."""
        with using_proxies(LabSpec(self.settings, "small", "qemu")):
            train, notices = self._train(), list[str]()
            if update:
                train, notices = self._updated(train)
        train = {key: text for key, text in train.items() if not key.startswith(OF_THE_CHECKOUT)}
        if self._named and "CAPM3RELEASEBRANCH" not in self.settings.given and "unrecorded" not in train:
            train |= {OF_THE_CHECKOUT + project: version for project, version in self._named.items()}
        if "untested" in train and self.settings.devenv_controllers != "none":
            notices.append(f"devenv has not been tested with {train['name']}, which it takes to be {describe(train)}")
        return train, [*notices, *self._misfits(train)]

    def _train(self) -> Pins:
        asked = self.settings.pins["asked"]
        for train in self.kept:
            if "unrecorded" in train and train["asked"] == asked:
                return train
        if "CAPM3RELEASEBRANCH" not in self.settings.given and (series := self._series_of_checkout("capm3")):
            asked = name if (name := trains.name_of(series)) in trains.pins() else MAIN
        for train in self.kept:
            if asked in (train["asked"], train["name"]):
                return {**train, "asked": asked}
        return self._for_a_new_lab(trains.usual(asked))

    def _for_a_new_lab(self, usual: Pins) -> Pins:
        """The cache remembers what has been found, for a machine that fetches today and builds its labs offline."""
        name, noted = usual["name"], None
        with contextlib.suppress(OSError):
            noted = trains.kept({trains.SAVED_AS: self._note(name).read_text()}, {})
        if name not in trains.pins():
            is_the_one = noted and self.settings.capm3release in (None, noted["capm3"])
            return {
                **(noted if noted and is_the_one else self._noting(Releases(self.settings).found(name))),
                "asked": usual["asked"],
            }
        later = {
            key: max(usual[key], noted[key], key=order)
            for key in (*ASSETS, "cert_manager")
            if noted and trains.series_of(noted[key]) and trains.series_of(noted[key]) == trains.series_of(usual[key])
        }
        return {**usual, **later}

    def _updated(self, train: Pins) -> tuple[Pins, list[str]]:
        start = (
            train
            if "untested" in train and train["name"] not in trains.pins()
            else self._for_a_new_lab(trains.usual(train["name"]))
        )
        try:
            newest = {**self._noting(Releases(self.settings).updated(start)), "asked": train["asked"]}
        except InterruptError:
            raise
        except DevenvError as error:
            return train, [f"{train['name']} keeps its versions, since newer ones cannot be sought: {error.message}"]
        moved = [f"{title} {train[key]} to {newest[key]}" for key, title in TITLES.items() if train[key] != newest[key]]
        return newest, [f"the next `devenv up` moves {', '.join(moved)}"] if moved else []

    def _noting(self, train: Pins) -> Pins:
        File(self._note(train["name"]), json.dumps(dict(train))).write()
        return train

    def _note(self, name: str) -> Path:
        servers = self.settings.devenv_releases_url, *(getattr(self.settings, f"{one}_base_url") for one in ASSETS)
        return self.settings.devenv_cache_dir / "versions" / fingerprint("train", name, *servers)

    def _checkout(self, project: str) -> Path | None:
        """The user's folder, if the project's manifest comes from there."""
        settings = self.settings
        built = settings.local_images.get(LOCAL_IMAGES.get(project, project.upper()))
        is_local = built or getattr(settings, f"{project}_run_local") or getattr(settings, f"{project}_binary")
        folder: Path = built or getattr(settings, f"{project}path")
        runs = settings.devenv_controllers in ("auto", "all")
        return folder if runs and is_local and folder.is_dir() else None

    def _read(self, project: str, name: str) -> str:
        try:
            return (folder / name).read_text(errors="replace") if (folder := self._checkout(project)) else ""
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}") from error

    def _series_of_checkout(self, project: str) -> Series | None:
        if project == "bmo" and (folder := self._checkout(project)):  # It is no provider, and so has no metadata.
            return max(
                filter(None, (trains.series_of(one.name) for one in folder.glob("releasenotes/*"))), default=None
            )
        newest = max(contracts_in(self._read(project, "metadata.yaml")), default=None)
        if project == "capm3" and newest and newest < trains.OLDEST:
            raise UsageError(
                f"{self._checkout(project)} holds CAPM3 {newest[0]}.{newest[1]}, and devenv needs 1.11 or later"
            )
        return newest

    @cached_property
    def _named(self) -> dict[str, str]:
        """By the go.mod of CAPM3's checkout."""
        return companions_in(self._read("capm3", "go.mod"))

    def _misfits(self, pins: Pins) -> Iterator[str]:
        """A project may be one series ahead of the one that CAPM3 was built with, but not behind it."""
        if self.settings.devenv_controllers not in ("auto", "all"):
            return
        train = Train(self.settings.model_copy(update={"pins": pins, "capm3releasebranch": pins["name"]}))

        def series(project: str) -> Series | None:
            if self._checkout(project):
                return self._series_of_checkout(project)
            return trains.series_of(getattr(self.settings, f"{project}branch") or train.release(project).ref)

        own = series("capm3")
        for project in MODULES:
            if self._checkout("capm3"):
                wanted = trains.series_of(self._named.get(project))
            elif own == trains.series_of(pins["capm3"]):
                wanted = trains.series_of(pins[project])
            else:
                wanted = own and (0 if project == "bmo" else own[0], own[1])
            if wanted and (has := series(project)) and not wanted <= has <= (wanted[0], wanted[1] + 1):
                way_out = (
                    "run `devenv fetch --update`" if "unrecorded" in pins else "choose versions that belong together"
                )
                theirs, ours = (f"{major}.{minor}" for major, minor in (wanted, has))
                yield f"CAPM3 is built for {TITLES[project]} {theirs}, and may not work with {ours}; {way_out}"
