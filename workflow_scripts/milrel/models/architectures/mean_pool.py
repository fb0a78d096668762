from torch import Tensor

from milrel.models.architectures.mean_pool_ins import InstanceMeanPool
from milrel.models.base import Output


class MeanPool(InstanceMeanPool):
    """The embedding-level mean of Wang et al., "Revisiting Multiple Instance Neural Networks", 2018.

    logits = f(mean_i h_i). It has no patch scores. As f is linear, it is the function that
    `mean_pool_ins` computes, and it takes that model's weights.
    """

    trained_as = "mean_pool_ins"

    def forward(self, bag: Tensor) -> Output:
        return Output(self.classifier(self.project(bag).mean(0)))
