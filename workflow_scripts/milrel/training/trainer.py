"""The training loop. It never asks which model it has."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from milrel.errors import InputError
from milrel.hardware.device import Device
from milrel.hardware.heap import release_freed_memory
from milrel.models.base import MILModel, cross_entropy
from milrel.training.bags import Bags


@dataclass(frozen=True)
class TrainingSet:
    bags: Bags
    labels: Sequence[int]  # of every bag
    train: Sequence[int]  # indices of bags
    val: Sequence[int]


class Epoch(NamedTuple):
    epoch: int
    train_loss: float  # the model's own loss
    val_loss: float  # cross-entropy alone, so that it means the same for every model


@dataclass(frozen=True)
class Trained:
    weights: dict[str, Tensor]  # those of `best`
    best: Epoch
    curve: list[Epoch]


def train(
    make_model: Callable[[], MILModel],
    data: TrainingSet,
    device: Device,
    *,
    seed: int,
    epochs: int,
    learning_rate: float,
    weight_decay: float,
    on_step: Callable[[], object] = lambda: None,
) -> Trained:
    """Adam on one bag a step, keeping the epoch with the lowest validation cross-entropy."""
    torch.manual_seed(seed)
    model = make_model().to(device.device)
    optimiser = make_optimiser(model, learning_rate, weight_decay)
    # Its own generator, so that under one seed every model sees the slides in the same order.
    sampler = torch.Generator().manual_seed(seed)
    curve: list[Epoch] = []
    best, weights = Epoch(0, math.nan, math.inf), {}
    for number in range(1, epochs + 1):
        release_freed_memory()
        order = balanced_draw(data.train, data.labels, sampler)
        train_loss = train_epoch(model, optimiser, data, order, device, on_step)
        curve.append(Epoch(number, train_loss, validation_loss(model, data, device)))
        if curve[-1].val_loss < best.val_loss:
            best = curve[-1]
            weights = {
                name: value.detach().to("cpu", copy=True) for name, value in model.state_dict().items()
            }
    if not best.epoch:
        raise InputError(
            "training diverged: no epoch had a finite validation loss; try a lower learning_rate"
        )
    return Trained(weights, best, curve)


def make_optimiser(model: MILModel, learning_rate: float, weight_decay: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(model.parameters(), learning_rate, weight_decay=weight_decay, fused=True)


def balanced_draw(indices: Sequence[int], labels: Sequence[int], generator: torch.Generator) -> list[int]:
    """As many draws as there are slides, with replacement, each class being equally likely."""
    classes = torch.tensor([labels[index] for index in indices])
    weights = 1 / classes.bincount()[classes]
    return [
        indices[i] for i in weights.multinomial(len(indices), replacement=True, generator=generator).tolist()
    ]


def train_epoch(
    model: MILModel,
    optimiser: torch.optim.Optimizer,
    data: TrainingSet,
    order: Sequence[int],
    device: Device,
    on_step: Callable[[], object],
) -> float:
    model.train()
    total = torch.zeros((), device=device.device)  # summed where it is, so that a GPU is not waited for
    for index, bag in zip(order, data.bags.in_order(order), strict=True):
        with device.autocast():
            loss = model.loss(model(bag), data.labels[index])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        total += loss.detach()
        on_step()
    return total.item() / len(order)


@torch.no_grad()
def validation_loss(model: MILModel, data: TrainingSet, device: Device) -> float:
    model.eval()
    with device.autocast():
        losses = [
            cross_entropy(model(bag).logits, data.labels[index])
            for index, bag in zip(data.val, data.bags.in_order(data.val), strict=True)
        ]
    return torch.stack(losses).mean().item()
