"""How well patch scores agree with annotated regions. Nothing here imports torch.

>>> from milrel.metrics import auroc
>>> auroc(labels=[0, 1, 0, 1], scores=[0.1, 0.9, 0.4, 0.3])
0.75
"""

from milrel.metrics.api import ami, auprc_gain, auroc, rate

__all__ = ["ami", "auprc_gain", "auroc", "rate"]
