"""Asks, all at once, whether the addresses that a run still needs answer."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import requests

from crossground.pipeline.checks import needs
from crossground.pipeline.checks.notices import Finding
from crossground.pipeline.plans.sources import Sources
from crossground.sources.download import RETRY_STATUS, local_file
from crossground.sources.hub_faults import hub_fault

SECONDS = 6
A_PASCAL_IMAGE = {"category": "aeroplane", "name": "2008_000716.jpg"}  # the first on the UIUC page


def address_findings(sources: Sources) -> Iterator[Finding]:
    downloads = needs.missing_downloads(sources)
    mirrors = {name: sources.mirrors(name)["urls"] for name in downloads}
    with ThreadPoolExecutor(32) as pool:
        models = {name: pool.submit(_model_fault, name) for name in needs.missing_models(sources)}
        asked = {url: pool.submit(_address_fault, url) for urls in mirrors.values() for url in urls}
    for name, urls in mirrors.items():
        faults = [f"{url}: {fault}" for url in urls if (fault := asked[url].result())]
        if len(faults) < len(urls):
            yield Finding("ok", name, f"{len(urls) - len(faults)} of {len(urls)} addresses answer.")
        else:
            remedy = f"Set its urls under downloads, or put the file at {sources.download(name)}."
            yield Finding("fault", name, f"{'; '.join(faults)}. {remedy}")
    for name, answer in models.items():
        topic = name.partition("@")[0]
        if fault := answer.result():
            yield Finding("fault", topic, fault)
        else:
            yield Finding("ok", topic, "It is in Hugging Face's cache, or can be fetched.")


def _address_fault(url: str) -> str | None:
    for key, value in A_PASCAL_IMAGE.items():
        url = url.replace(f"{{{key}}}", value)
    if source := local_file(url):
        return None if source.is_file() else "no such file"
    try:
        with requests.get(url, headers={"Range": "bytes=0-0"}, stream=True, timeout=SECONDS) as got:
            busy = got.status_code in RETRY_STATUS and "Retry-After" in got.headers
            return None if got.ok or busy else f"HTTP {got.status_code}"
    except requests.RequestException as error:
        return f"cannot be reached ({type(error).__name__})"


def _model_fault(name: str) -> str | None:
    import huggingface_hub as hub

    repository, _, revision = name.partition("@")
    file, at = (repository, "config.json"), revision or None
    try:
        if not isinstance(hub.try_to_load_from_cache(*file, revision=at), str):
            hub.get_hf_file_metadata(hub.hf_hub_url(*file, revision=at), timeout=SECONDS)
    except Exception as error:  # the client's errors share no base class
        return hub_fault(name, error)
    return None
