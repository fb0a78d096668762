from collections import Counter

import pytest
import torch

from milrel.errors import InputError
from milrel.storage.features import map_features
from milrel.training import bags
from milrel.training.candidates import Candidate
from milrel.training.trainer import balanced_draw, validation_loss
from milrel.training.tuning import winners
from support.bags import CPU, fit, small_model, training_set


def test_classes_are_drawn_equally_often_however_rare():
    labels = [9] * 5 + [0] * 2700 + [1] * 270 + [2] * 30
    drawn = balanced_draw(range(5, len(labels)), labels, torch.Generator().manual_seed(0))
    counts = Counter(labels[index] for index in drawn)
    assert len(drawn) == 3000 and set(counts) == {0, 1, 2}
    assert all(900 < count < 1100 for count in counts.values())


def test_the_epoch_with_the_lowest_validation_loss_is_kept(tmp_path):
    data = training_set(tmp_path, [12] * 12)
    data.labels[-4:] = [1 - label for label in data.labels[-4:]]  # so that learning makes validation worse
    model, trained = fit(lambda: small_model("abmil"), data)
    assert trained.best == min(trained.curve, key=lambda epoch: epoch.val_loss)
    assert trained.best.val_loss < trained.curve[-1].val_loss / 2
    assert validation_loss(model, data, CPU) == pytest.approx(trained.best.val_loss)


def test_weight_decay_shrinks_the_weights(tmp_path):
    data = training_set(tmp_path, [12] * 12)
    free, decayed = (fit(lambda: small_model("abmil"), data, weight_decay=decay)[0] for decay in (0, 0.1))
    assert decayed.attend.gate.weight.norm() < free.attend.gate.weight.norm() / 2


def test_a_training_that_diverges_is_an_error(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        fit(lambda: small_model("abmil"), training_set(tmp_path, [4] * 8), learning_rate=1e30, epochs=2)


def test_mapped_bags_train_exactly_as_resident_ones(tmp_path, monkeypatch):
    resident = fit(lambda: small_model("abmil"), training_set(tmp_path, [40] * 8), epochs=2)[1]
    monkeypatch.setattr(bags, "_CPU_RESIDENT_BYTES", 3 * (tmp_path / "0.h5").stat().st_size)
    data = training_set(tmp_path, [40] * 8)
    assert fit(lambda: small_model("abmil"), data, epochs=2)[1].curve == resident.curve
    order = [7, 0, 7, 3, 1]
    for index, bag in zip(order, data.bags.in_order(order), strict=True):
        assert (bag.numpy() == map_features(tmp_path / f"{index}.h5")).all()


def test_each_fold_takes_the_weight_decay_that_is_best_on_average_over_seeds():
    losses = {(1, 0.1): (0.1, 0.9), (1, 0.2): (0.4, 0.5), (2, 0.1): (0.3, 0.3), (2, 0.2): (0.2, 0.5)}
    chosen = winners(
        {
            Candidate("d", "e", "m", seed, decay, fold): loss
            for (fold, decay), by_seed in losses.items()
            for seed, loss in enumerate(by_seed)
        }
    )
    assert [(each.fold, each.weight_decay, each.seed) for each in chosen] == [
        *((1, 0.2, 0), (1, 0.2, 1)),
        *((2, 0.1, 0), (2, 0.1, 1)),
    ]
