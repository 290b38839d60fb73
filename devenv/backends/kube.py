"""Kubernetes objects as plain data: read, server-side apply, delete."""

import base64
import hashlib
import json
import threading
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx

from devenv.backends.libraries import IMPORTING
from devenv.backends.network import proxy_for
from devenv.engine import Change, NotYetError, scope, wait_for
from devenv.errors import DevenvError

Object = dict[str, Any]

TEN_YEARS = 10 * 365 * 86400
SECONDS_TO_GO = 600
FIELD_MANAGER = "devenv"
DIGEST = "devenv.metal3.io/digest"
MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}
ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class KubernetesError(DevenvError):
    def __init__(self, request: str, status: int, body: bytes) -> None:
        try:
            reason = json.loads(body)["message"]
        except (ValueError, KeyError, TypeError):
            reason = body.decode(errors="replace").strip()
        super().__init__(f"Kubernetes refused {request} ({status}): {reason}")
        self.status = status


class NotServedError(NotYetError):
    """The API answers, and has no such kind."""


def name_of(item: Object) -> str:
    return f"{item['kind']} {item['metadata']['name']}"


def reference(api_version: str, kind: str, name: str, namespace: str = "") -> Object:
    """An object with nothing but what identifies it."""
    place = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **place}}


def key_of(item: Object) -> tuple[str, ...]:
    """The arguments of `reference`."""
    return item["apiVersion"], item["kind"], item["metadata"]["name"], item["metadata"].get("namespace", "")


def namespace(name: str) -> Object:
    return reference("v1", "Namespace", name)


def by_name(items: Iterable[Object]) -> dict[str, Object]:
    return {item["metadata"]["name"]: item for item in items}


def secret(name: str, content: Mapping[str, str], **metadata: Any) -> Object:
    data = {key: base64.b64encode(value.encode()).decode() for key, value in content.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, **metadata}, "data": data}


def account_with_role(name: str, namespace: str, reads: Mapping[str, list[str]]) -> list[Object]:
    """A service account that may read these resources, which are listed by API group, in every namespace."""
    rbac, verbs = "rbac.authorization.k8s.io", ["get", "list", "watch"]
    rules = [{"apiGroups": [group], "resources": resources, "verbs": verbs} for group, resources in reads.items()]
    subject = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": name}
    return [
        reference("v1", "ServiceAccount", name, namespace),
        reference(f"{rbac}/v1", "ClusterRole", name) | {"rules": rules},
        reference(f"{rbac}/v1", "ClusterRoleBinding", name) | {"subjects": [subject], "roleRef": role},
    ]


def annotations(item: Object) -> dict[str, str]:
    return item["metadata"].get("annotations") or {}


def labels_of(item: Object) -> dict[str, str]:
    return item["metadata"].get("labels") or {}


def is_leaving(item: Object) -> bool:
    return bool(item["metadata"].get("deletionTimestamp"))


def status_of(item: Object) -> Object:
    return item.get("status") or {}


def is_true(item: Object | None, condition: str) -> bool:
    conditions = status_of(item or {}).get("conditions") or []
    return any(entry["type"] == condition and entry["status"] == "True" for entry in conditions)


def patiently(change: Change, statuses: Container[int], timeout: float) -> Change:
    """The change, tried again for as long as Kubernetes answers with one of `statuses`."""

    def accepted() -> bool:
        try:
            change.apply()
        except KubernetesError as error:
            if error.status in statuses:
                raise NotYetError(error.message) from error
            raise
        return True

    fact = f"Kubernetes to accept {change.resource}"
    return replace(change, apply=partial(wait_for, fact, accepted, timeout=timeout, interval=0.5))


def _is_near(host: str) -> bool:
    try:
        return ip_address(host).is_private
    except ValueError:
        return host == "localhost"


class Kubernetes:
    """An API that cannot be reached, or does not serve a kind, raises NotYetError."""

    def __init__(self, kubeconfig: Path, context: str | None = None) -> None:
        self.kubeconfig, self._context = kubeconfig, context
        self._client: Any = None
        self._connecting = threading.Lock()
        self._kinds: dict[tuple[str, str], Object] = {}

    @property
    def server(self) -> str:
        return str(self._connect().configuration.host)

    def is_ready(self) -> bool:
        try:
            return bool(self.request("GET", "/readyz") == "ok")
        except KubernetesError as error:
            raise NotYetError(error.message.splitlines()[0]) from error

    def get(self, api_version: str, kind: str, name: str, namespace: str = "") -> Object | None:
        try:
            return dict(self.request("GET", f"{self.path(api_version, kind, namespace)}/{name}"))
        except KubernetesError as error:
            if error.status == 404:
                return None
            raise

    def current(self, item: Object) -> Object | None:
        """The whole object as the API has it now."""
        metadata = item["metadata"]
        return self.get(item["apiVersion"], item["kind"], metadata["name"], metadata.get("namespace", ""))

    def items(
        self, api_version: str, kind: str, namespace: str = "", *, only_metadata: bool = False, labelled: str = ""
    ) -> list[Object]:
        accept = {"Accept": ONLY_METADATA} if only_metadata else {}
        # Definitions are large, so the server's cache answers. A stale answer only repeats an apply.
        query = {"resourceVersion": "0"} if only_metadata and kind == "CustomResourceDefinition" else {}
        query |= {"labelSelector": labelled} if labelled else {}
        path = f"{self.path(api_version, kind, namespace)}?{urlencode(query)}".removesuffix("?")
        found = self.request("GET", path, headers=accept)["items"] or []
        return [item | {"apiVersion": api_version, "kind": kind} for item in found]

    def apply(self, item: Object, *, dry_run: bool = False) -> Object:
        query = {"fieldManager": FIELD_MANAGER, "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return dict(self.request("PATCH", f"{self._path_of(item)}?{urlencode(query)}", item, headers))

    def patch(self, item: Object, changes: Object) -> None:
        self.request("PATCH", self._path_of(item), changes, MERGE_PATCH)

    def delete(self, item: Object) -> None:
        try:
            self.request("DELETE", self._path_of(item))
        except KubernetesError as error:
            if error.status != 404:
                raise

    def deletion(self, item: Object) -> Change:
        return Change("remove", name_of(item), partial(self.delete, item))

    def new_token(self, namespace: str, account: str) -> str:
        """A service account's token, which outlasts any lab."""
        path = f"{self.path('v1', 'ServiceAccount', namespace)}/{account}/token"
        return str(self.request("POST", path, {"spec": {"expirationSeconds": TEN_YEARS}})["status"]["token"])

    def ensure_applied(self, wanted: Iterable[Object]) -> Iterator[Change]:
        """Changes for the objects that are missing, or that we now want otherwise. What users edited since stays.

        An object that is being deleted is made again afterwards.
        """
        groups: dict[tuple[str, str, str], dict[str, Object]] = {}
        for item in wanted:
            metadata = item["metadata"]
            group = item["apiVersion"], item["kind"], metadata.get("namespace", "")
            if group not in groups:
                groups[group] = by_name(self.present(*group))
            found = groups[group].get(metadata["name"])
            digest = hashlib.sha256(json.dumps(item, sort_keys=True, default=str).encode()).hexdigest()[:16]
            marked = item | {"metadata": metadata | {"annotations": annotations(item) | {DIGEST: digest}}}
            if found and is_leaving(found):
                yield Change("create", name_of(item), partial(self._apply_after, found, marked))
            elif not found or annotations(found).get(DIGEST) != digest:
                yield Change("update" if found else "create", name_of(item), partial(self.apply, marked))

    def _apply_after(self, leaving: Object, item: Object) -> None:
        def is_gone() -> bool:
            if (now := self.current(leaving)) and now["metadata"]["uid"] == leaving["metadata"]["uid"]:
                # A namespace lists in its conditions what it still waits for.
                said = [one["message"] for one in status_of(now).get("conditions", []) if one["status"] == "True"]
                raise NotYetError("; ".join(said) or f"it has the finalizers {now['metadata'].get('finalizers')}")
            return True

        wait_for(f"the deletion of {name_of(item)} to end", is_gone, timeout=SECONDS_TO_GO, interval=0.3)
        self.apply(item)

    def present(self, api_version: str, kind: str, namespace: str = "", *, whole: bool = False) -> list[Object]:
        """The objects that exist, or only their metadata. An API that cannot be asked, as in a plan, has none."""
        try:
            return self.items(api_version, kind, namespace, only_metadata=not whole)
        except NotYetError:
            return []

    def path(self, api_version: str, kind: str, namespace: str = "") -> str:
        prefix = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._kinds:
            try:
                served = self.request("GET", prefix)["resources"]
            except KubernetesError as error:
                failure = NotServedError if error.status == 404 else NotYetError
                raise failure(f"Kubernetes does not serve {api_version}: {error.message}") from error
            self._kinds |= {(api_version, entry["kind"]): entry for entry in served if "/" not in entry["name"]}
        if (resource := self._kinds.get((api_version, kind))) is None:
            raise NotServedError(f"Kubernetes does not serve {kind} in {api_version}")
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{prefix}{scope}/{resource['name']}"

    def request(self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> Any:
        with IMPORTING:
            import urllib3

        pool, credentials = self.connection()
        try:
            response = pool.request(
                method,
                self.server + path,
                body=None if body is None else json.dumps(body, default=str, ensure_ascii=False).encode(),
                headers={"Content-Type": "application/json", **credentials, **(headers or {})},
                timeout=scope.timeout(60),
                retries=urllib3.Retry(1, connect=0),  # Once more, if a kept connection has died.
            )
        except urllib3.exceptions.HTTPError as error:
            raise NotYetError(f"no answer from Kubernetes at {self.server}: {error}") from error
        if response.status >= 400:
            raise KubernetesError(f"{method} {path.partition('?')[0]}", response.status, response.data)
        is_json = "json" in response.headers.get("Content-Type", "")
        return json.loads(response.data) if is_json else response.data.decode(errors="replace")

    def connection(self) -> tuple[Any, dict[str, str]]:
        """urllib3's pool of connections, and the headers that authenticate a request."""
        client = self._connect()
        headers = {auth["key"]: auth["value"] for auth in client.configuration.auth_settings().values()}
        return client.rest_client.pool_manager, headers

    def _path_of(self, item: Object) -> str:
        metadata = item["metadata"]
        return f"{self.path(item['apiVersion'], item['kind'], metadata.get('namespace', ''))}/{metadata['name']}"

    def _connect(self) -> Any:
        with self._connecting:
            if self._client is None:
                self._client = self._new_client()
            return self._client

    def _new_client(self) -> Any:
        if not self.kubeconfig.exists():
            raise NotYetError(f"{self.kubeconfig} does not exist")
        with IMPORTING:
            from kubernetes import client, config

        configuration = client.Configuration()
        try:
            config.load_kube_config(str(self.kubeconfig), self._context, configuration, persist_config=False)
        except config.ConfigException as error:
            raise NotYetError(f"cannot use {self.kubeconfig}: {error}") from error
        server = httpx.URL(configuration.host)
        configuration.proxy = None if _is_near(server.host) else configuration.proxy or proxy_for(server)
        configuration.connection_pool_maxsize = 32
        return client.ApiClient(configuration)
