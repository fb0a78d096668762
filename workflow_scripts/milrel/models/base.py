"""What a model is, to the trainer."""

from dataclasses import dataclass, field

from torch import Tensor, nn


@dataclass(frozen=True)
class Task:
    n_features: int
    n_classes: int
    subtyping: bool = False  # every class has a region to find: there is no negative class


@dataclass(frozen=True)
class Output:
    """A model's answer for one bag of N patches. It gives the patch scores that it has."""

    logits: Tensor  # (classes,)
    attention: Tensor | None = None  # (N, heads), before the softmax
    patch: Tensor | None = None  # (N, classes) logits
    selection: Tensor | None = None  # (N,): 1 where the patch decided the result
    for_loss: dict[str, Tensor] = field(default_factory=dict)  # whatever else the model's own loss needs


class MILModel(nn.Module):
    """Subclasses take a `Task`, then their options as keyword-only arguments with literal defaults."""

    def forward(self, bag: Tensor) -> Output:
        """`bag` is (N, n_features), for any N from 1. It must not be changed in place."""
        raise NotImplementedError

    def loss(self, output: Output, label: int) -> Tensor:
        return cross_entropy(output.logits, label)


def cross_entropy(logits: Tensor, label: int) -> Tensor:
    """The mean cross-entropy of one or more rows of logits that share a label."""
    return -logits.float().log_softmax(-1)[..., label].mean()
