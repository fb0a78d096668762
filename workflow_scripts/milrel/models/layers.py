"""The layers that every built-in model starts from."""

import torch
from torch import Tensor, nn

_BYTE_VALUES = 256


def linear(n_in: int, n_out: int) -> nn.Linear:
    """A linear layer with Xavier-normal weights and zero bias."""
    layer = nn.Linear(n_in, n_out)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class DropoutMask:
    """Dropout's random choice at one byte a unit, several times cheaper than torch's on a CPU.

    The share kept is rounded to 1/256, which is exact for the default rate.
    """

    def __init__(self, keep: float) -> None:
        self.kept_values = max(1, round(keep * _BYTE_VALUES))
        self.scale = _BYTE_VALUES / self.kept_values

    def draw(self, like: Tensor) -> Tensor:
        """Zeros and ones in the shape and type of `like`."""
        if self.kept_values == _BYTE_VALUES:
            return torch.ones_like(like)
        words = torch.empty(-(-like.numel() // 8), dtype=torch.int64, device=like.device)
        random_bytes = words.random_(-(2**63), None).view(torch.uint8)[: like.numel()]
        return random_bytes.lt_(self.kept_values).view(like.shape).to(like.dtype)


class Projection(nn.Module):
    """h = dropout(relu(linear(x))): (N, n_features) -> (N, width)."""

    def __init__(self, n_features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.linear = linear(n_features, width)
        self.mask = DropoutMask(1 - dropout)

    def forward(self, bag: Tensor) -> Tensor:
        hidden = self._scaled_linear(bag)
        if self.training:
            # Autograd need not see the mask: the ReLU already passes no gradient where its output is 0.
            with torch.no_grad():
                hidden.mul_(self.mask.draw(hidden))
        return hidden.relu_()

    # Max pooling sends its gradient to a few patches. It computes `hidden` without a gradient and then
    # retraces only the winners, which spares the backward pass over the whole bag.

    def retrace_patches(self, bag: Tensor, hidden: Tensor, rows: Tensor) -> Tensor:
        """`hidden[rows]`, with its gradient."""
        return self._scaled_linear(bag[rows]) * (hidden[rows] > 0)

    def retrace_features(self, bag: Tensor, hidden: Tensor, rows: Tensor) -> Tensor:
        """`hidden[rows[j], j]` for each feature j, with its gradient."""
        values = (bag.index_select(0, rows) * self.linear.weight).sum(1) + self.linear.bias
        return values * self._scale * (hidden.gather(0, rows[None])[0] > 0)

    @property
    def _scale(self) -> float:
        return self.mask.scale if self.training else 1

    def _scaled_linear(self, bag: Tensor) -> Tensor:
        # The matrix product applies dropout's rescaling for free.
        return torch.addmm(self.linear.bias, bag, self.linear.weight.T, beta=self._scale, alpha=self._scale)
