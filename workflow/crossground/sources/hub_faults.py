"""Says why Hugging Face does not give a model, and what to do about it."""

from collections.abc import Iterator
from http import HTTPStatus

LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"
LOCAL_COPY = "You can also name a local folder as the model (docs/data.md)."


def hub_fault(name: str, error: BaseException) -> str:
    """Explains why a model could not be fetched.

    `error` is what Hugging Face's client raised for `owner/model`, or `owner/model@revision`.
    """
    from huggingface_hub import errors

    repository, _, revision = name.partition("@")
    page, causes = f"https://huggingface.co/{repository}", list(_causes(error))
    answer = next((cause for cause in causes if isinstance(cause, errors.HfHubHTTPError)), None)
    if answer is None:
        if any(isinstance(cause, errors.OfflineModeIsEnabled) for cause in causes):
            return f"It is not in Hugging Face's cache, and HF_HUB_OFFLINE is set. {LOCAL_COPY}"
        return f"It could not be fetched from {page} ({_first_line(causes[-1])}). {LOCAL_COPY}"
    if isinstance(answer, errors.GatedRepoError):
        return f"It is a gated model. Accept its terms at {page}, and then {LOG_IN}."
    if isinstance(answer, errors.RevisionNotFoundError):
        return (
            f"The model exists, but has no revision '{revision or 'main'}'. After the @, give a "
            f"branch, a tag or a commit that {page} lists."
        )
    if isinstance(answer, errors.EntryNotFoundError):
        return f"It lacks a file that a model needs ({answer.response.url}). {LOCAL_COPY}"
    if isinstance(answer, errors.DisabledRepoError):
        return f"Hugging Face has disabled {page}. {LOCAL_COPY}"
    if "Invalid credentials" in answer.response.headers.get("X-Error-Message", ""):
        return f"Hugging Face rejects your token. Make a new one, and {LOG_IN}."
    # To hide private models, the hub answers 401 for any name that an anonymous user cannot see.
    if (status := answer.response.status_code) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND):
        return (
            "No folder has that name, and Hugging Face has no such public model. Check its "
            f"spelling; if it is private, {LOG_IN}."
        )
    if status == HTTPStatus.FORBIDDEN:
        return f"Access to {page} is refused (HTTP 403), to your token or by a proxy. {LOCAL_COPY}"
    return f"Hugging Face answers HTTP {status} for it. Try again later. {LOCAL_COPY}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Follows an error to those that led to it.

    The client wraps the hub's answer in an error about its cache.
    """
    while error is not None:
        yield error
        error = error.__cause__


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
