"""The one way to get pretrained weights: from a folder, or through Hugging Face's own client."""

import os
import pathlib

from rlf_jax.errors import UserError

# The models that this package names, each at the commit that its figures were measured with.
REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "stabilityai/sd-vae-ft-mse": "31f26fdeee1355a5c34592e401dd41e45d25a493",
    "stabilityai/sdxl-vae": "6f5909a7e596173e25d4e97b07fd19cdf9611c76",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}


class Unavailable(UserError):
    """A file is not in the hub's cache, and cannot be downloaded."""


class Missing(Unavailable):
    """The folder or the repository is there, but holds no file of that name."""


def file(source: str, filename: str) -> pathlib.Path:
    """The local path of one file of a model, which is downloaded if need be.

    The hub's client keeps the cache, retries, and obeys `HF_HOME`, `HF_HUB_OFFLINE`, `HF_ENDPOINT`
    and `HF_TOKEN`. A model in `REVISIONS` needs no network once it is cached.

    Args:
        source: A folder, or a repository's name such as `timm/resnet18.a1_in1k`.
        filename: The file's path inside it.

    Raises:
        Missing: If the model has no such file.
        Unavailable: If the file cannot be downloaded.
        UserError: If `source` is neither a folder nor a well-formed name.
    """
    folder = pathlib.Path(os.path.expanduser(source))
    if not folder.is_dir():
        return _downloaded(source, filename)
    if not (folder / filename).is_file():
        raise Missing(f"{source} has no file {filename}")
    return folder / filename


def _downloaded(name: str, filename: str) -> pathlib.Path:
    # It is slow to import, and few programs need it.
    from huggingface_hub import constants, errors, hf_hub_download  # noqa: PLC0415

    try:
        return pathlib.Path(hf_hub_download(name, filename, revision=REVISIONS.get(name)))
    except errors.HFValidationError as error:
        raise UserError(f"{name} is neither a folder nor a model's name on Hugging Face") from error
    except errors.RemoteEntryNotFoundError as error:
        raise Missing(f"{name} has no file {filename}") from error
    except errors.RepositoryNotFoundError as error:
        raise Unavailable(
            f"{name} is neither a folder nor a model that Hugging Face shows you; "
            "check the name, or set HF_TOKEN for a private or gated model"
        ) from error
    except Exception as error:  # Its HTTP client, and so the errors' kinds, change with versions.
        cause = error.__cause__ or error
        if constants.HF_HUB_OFFLINE:
            reason = "it is not in the cache, and HF_HUB_OFFLINE is set"
        elif isinstance(cause, errors.HfHubHTTPError):
            reason = f"it answers {cause.response.status_code} for {filename}"
        else:
            reason = getattr(cause, "strerror", None) or type(cause).__name__
        raise Unavailable(f"cannot download {name} from Hugging Face ({reason})") from error
