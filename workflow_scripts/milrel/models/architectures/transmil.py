import math

import torch
from torch import Tensor, nn

from milrel.models.base import MILModel, Output, Task
from milrel.models.layers import Projection, linear


class NystromAttention(nn.Module):
    """Xiong et al., "Nystromformer", AAAI 2021: self-attention through landmarks, linear in the sequence.

    S = softmax(Q K'^T) pinv(softmax(Q' K'^T)) softmax(Q' K^T), where Q' and K' are means over segments.
    """

    def __init__(self, width: int, heads: int, landmarks: int) -> None:
        super().__init__()
        self.heads, self.landmarks = heads, landmarks
        self.norm = nn.LayerNorm(width)
        self.to_qkv = nn.Linear(width, 3 * (width // heads) * heads, bias=False)
        self.skip = nn.Conv2d(heads, heads, (33, 1), padding=(16, 0), groups=heads, bias=False)
        self.to_output = nn.Linear((width // heads) * heads, width)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """(T, width) -> the update (T, width), and the first token's raw attention (T, heads)."""
        queries, keys, values = (
            self.to_qkv(self.norm(tokens)).unflatten(1, (3, self.heads, -1)).permute(1, 2, 0, 3)
        )
        queries = queries / math.sqrt(queries.shape[-1])
        query_marks, key_marks = self.segment_means(queries), self.segment_means(keys)
        summary = (query_marks @ keys.mT).softmax(-1) @ values
        with torch.autocast(tokens.device.type, enabled=False):  # the iteration needs float32
            summary = (
                pseudo_inverse((query_marks.float() @ key_marks.float().mT).softmax(-1)) @ summary.float()
            )
        mixed = (queries @ key_marks.mT).softmax(-1) @ summary + self.skip(values)
        return self.to_output(mixed.transpose(0, 1).flatten(1)), (keys @ queries[:, 0, :, None])[..., 0].T

    def segment_means(self, sequence: Tensor) -> Tensor:
        return nn.functional.adaptive_avg_pool1d(sequence.mT, min(self.landmarks, sequence.shape[1])).mT


def pseudo_inverse(matrix: Tensor, iterations: int = 6) -> Tensor:
    """The Nystromformer's iteration, for square matrices whose rows sum to 1."""
    identity = torch.eye(matrix.shape[-1], device=matrix.device)
    inverse = matrix.mT / matrix.sum(-2, keepdim=True).amax(-1, keepdim=True)
    for _ in range(iterations):
        product = matrix @ inverse
        inverse = (
            inverse @ (13 * identity - product @ (15 * identity - product @ (7 * identity - product))) / 4
        )
    return inverse


class TransMIL(MILModel):
    """Shao et al., "TransMIL: Transformer based Correlated Multiple Instance Learning", NeurIPS 2021.

    The patches, repeated up to a square number, follow a class token through two layers of self-attention.
    Between the layers, convolutions of sizes 3, 5 and 7 over that square encode position, so tile order
    matters. logits = f(LN(class token)). Scores: `attention` (N, heads), the class token's in the last layer.
    """

    def __init__(
        self, task: Task, *, heads: int = 8, landmarks: int = 256, width: int = 512, dropout: float = 0.25
    ) -> None:
        super().__init__()
        self.project = Projection(task.n_features, width, dropout)
        self.class_token = nn.Parameter(torch.randn(1, width))
        self.first = NystromAttention(width, heads, landmarks)
        self.position = nn.ModuleList(
            nn.Conv2d(width, width, k, padding=k // 2, groups=width) for k in (3, 5, 7)
        )
        self.second = NystromAttention(width, heads, landmarks)
        self.classifier = nn.Sequential(nn.LayerNorm(width), linear(width, task.n_classes))

    def forward(self, bag: Tensor) -> Output:
        hidden = self.project(bag)
        side = math.isqrt(len(bag) - 1) + 1
        tokens = torch.cat([self.class_token, hidden, hidden[: side**2 - len(bag)]])
        tokens = tokens + self.first(tokens)[0]
        square = tokens[1:].view(1, side, side, -1).permute(0, 3, 1, 2)
        square = sum((convolve(square) for convolve in self.position), square)
        tokens = torch.cat([tokens[:1], square[0].flatten(1).T])
        update, attention = self.second(tokens)
        return Output(self.classifier(tokens[0] + update[0]), attention=attention[1 : len(bag) + 1])
