"""Finding a pretrained model, by its folder or its name on the Hugging Face hub."""

from collections.abc import Sequence
from pathlib import Path

from formal.runtime.errors import InputError
from formal.runtime.extras import extra

# Neither pickled weights nor code are ever fetched.
DESCRIPTIONS = ("*.json", "*.txt", "*.model", "*.jinja")
SAFETENSORS = ("model.safetensors", "model-*.safetensors")


def model_folder(name: str, weights: Sequence[str] = SAFETENSORS) -> Path:
    """The folder `name`, or else a copy of the hub's model of that name, downloaded on first use.

    `weights` are patterns for the weight files, best first: the folder has a file that matches one of them, and
    only the first that the hub has is downloaded. A model that is already in the cache needs no network.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.exists() or name.startswith((".", "/", "~")):
            raise InputError(f"the model `{name}` is not a folder", "Name the folder that holds config.json.")
        folder = _from_hub(name, weights)
    if not _has(folder, weights):
        raise InputError(f"the model `{name}` has no {' or '.join(weights)}", "Choose a model with such weights.")
    return folder


def _has(folder: Path, weights: Sequence[str]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in weights)


def _from_hub(name: str, weights: Sequence[str]) -> Path:
    with extra("text"):
        from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _has(Path(config).parent, weights) and _has(Path(config).parent, ["tok*.json"]):
            return Path(config).parent
        for pattern in weights:
            folder = Path(snapshot_download(name, allow_patterns=[*DESCRIPTIONS, pattern]))
            if _has(folder, weights):
                break
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise InputError(
            f"`{name}` is not a folder, and the hub did not supply it: {cause}",
            "Check the name (owner/model) and the network, or give the folder of a downloaded model.",
        ) from None
    return folder
