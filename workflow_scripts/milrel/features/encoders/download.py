"""Gathering an encoder's config and weights, from Hugging Face or from the user's own files."""

import json
import pickle
import shutil
from pathlib import Path

import huggingface_hub
import safetensors.torch
import timm
import torch

from milrel.errors import InputError
from milrel.features.encoders.folder import EncoderFolder
from milrel.features.encoders.presets import find_preset

_SETTINGS = ("config.json", "preprocessor_config.json", "model.safetensors.index.json")
_WEIGHTS = "model*.safetensors"
_OLDER_WEIGHTS = "pytorch_model.bin"


def gather_files(source: str, weights: Path | None, folder: EncoderFolder) -> None:
    name = find_preset(source).repository
    timm_name = name.removeprefix("timm/")
    is_timm = "/" not in timm_name
    if weights and weights.is_dir():
        _copy_model(weights, folder)
    elif weights:
        if is_timm:
            config = _timm_config(timm_name)
            folder.config.write_text(
                json.dumps({"architecture": config["architecture"], "pretrained_cfg": config})
            )
        else:
            _copy_settings(_download(name, [*_SETTINGS]), folder)
        _copy_weights(weights, folder)
    else:
        repository = _timm_config(timm_name)["hf_hub_id"] if "/" not in name else name
        snapshot = _download(repository, [*_SETTINGS, _WEIGHTS])
        if not any(snapshot.glob(_WEIGHTS)):
            snapshot = _download(repository, [*_SETTINGS, _OLDER_WEIGHTS])
        _copy_model(snapshot, folder)


def _timm_config(name: str) -> dict:
    architecture, _, tag = name.partition(".")
    is_known = name in timm.list_pretrained() if tag else timm.is_model_pretrained(architecture)
    if not is_known or (config := timm.get_pretrained_cfg(name)) is None:
        raise InputError(
            "it is no preset and no pretrained timm model; a Hugging Face name has the form owner/model"
        )
    return config.to_dict() | {"architecture": architecture}


def _download(repository: str, patterns: list[str]) -> Path:
    try:
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=patterns))
    except huggingface_hub.errors.GatedRepoError:
        raise InputError(
            f"{repository} is gated: ask for access at https://huggingface.co/{repository}, then set HF_TOKEN"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"{repository} could not be downloaded from Hugging Face ({str(error).strip().splitlines()[0]}). "
            "Check the name and the connection, or give a local copy of that repository as `weights`"
        ) from None


def _copy_model(origin: Path, folder: EncoderFolder) -> None:
    _copy_settings(origin, folder)
    if files := list(origin.glob(_WEIGHTS)):
        for file in files:
            shutil.copyfile(file, folder.path / file.name)
    elif (origin / _OLDER_WEIGHTS).exists():
        _copy_weights(origin / _OLDER_WEIGHTS, folder)
    else:
        raise InputError(f"{origin} holds neither model.safetensors nor {_OLDER_WEIGHTS}")


def _copy_settings(origin: Path, folder: EncoderFolder) -> None:
    for name in _SETTINGS:
        if (origin / name).exists():
            shutil.copyfile(origin / name, folder.path / name)
    if not folder.config.exists():
        raise InputError(f"{origin} holds no config.json")


def _copy_weights(file: Path, folder: EncoderFolder) -> None:
    try:
        if file.suffix == ".safetensors":
            tensors = safetensors.torch.load_file(file)
        else:
            # Some makers publish only PyTorch's own format. This loader takes tensors and runs no code.
            tensors = torch.load(file, map_location="cpu", weights_only=True)
    except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError):
        raise InputError(f"{file} is not a safetensors file or a plain PyTorch state dict") from None
    if not isinstance(tensors, dict) or not all(
        isinstance(value, torch.Tensor) for value in tensors.values()
    ):
        raise InputError(f"{file} holds more than weights; save only the model's state dict")
    safetensors.torch.save_file({key: value.contiguous() for key, value in tensors.items()}, folder.weights)
