"""Each model against its equation, written out the slow and plain way."""

import itertools

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from milrel.models.architectures.transmil import NystromAttention, pseudo_inverse
from milrel.models.attention import GatedAttention
from milrel.models.layers import DropoutMask, Projection
from support.bags import WIDTH, make_model, small_model


@pytest.fixture
def bag():
    torch.manual_seed(0)
    return torch.randn(30, WIDTH)


def with_biases(model):
    """Biases start at zero, which would hide a mistake in where they are added."""
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.3)
    return model.eval()


def hidden_of(model, bag):
    return model.project.linear(bag).relu()


def gated(attention, hidden):
    return attention.score(attention.content(hidden).tanh() * attention.gate(hidden).sigmoid())


def ce(logits, label):
    return F.cross_entropy(logits[None], torch.tensor([label]))


def test_abmil(bag):
    model = with_biases(small_model("abmil"))
    hidden = hidden_of(model, bag)
    attention = gated(model.attend, hidden)
    output = model(bag)
    assert_close(output.attention, attention)
    assert_close(output.logits, model.head.classifier((attention.softmax(0) * hidden).sum(0)))


@pytest.mark.parametrize("base", ["abmil", "clam", "acmil"])
def test_additive_patch_scores_sum_to_the_logits_and_add_the_bias_once_per_patch(base, bag):
    additive, plain = with_biases(small_model(f"{base}_add", 3)), small_model(base, 3).eval()
    plain.load_state_dict(additive.state_dict())
    output = additive(bag)
    weighted = output.attention.softmax(0).mean(1, keepdim=True) * hidden_of(additive, bag)
    assert_close(output.patch, additive.head.classifier(weighted))
    assert_close(output.patch.sum(0), output.logits)
    assert_close(output.logits, plain(bag).logits + (len(bag) - 1) * plain.head.classifier.bias)


@pytest.mark.parametrize(("subtyping", "n_tiles", "k"), [(False, 30, 8), (True, 30, 8), (False, 7, 3)])
def test_clam_loss(subtyping, n_tiles, k, bag):
    model, bag = with_biases(make_model("clam", WIDTH, 3, subtyping)), bag[:n_tiles]
    output = model(bag)
    ranked = hidden_of(model, bag)[output.attention[:, 0].argsort(descending=True)]

    def svm(logits, targets):
        margin = 1 - F.one_hot(targets, 2)
        return ((logits + margin).logsumexp(1) - logits.gather(1, targets[:, None])[:, 0]).mean()

    targets = torch.tensor([1] * k + [0] * k)
    instance = svm(model.instance_classifiers[1](torch.cat([ranked[:k], ranked[-k:]])), targets)
    if subtyping:
        instance = (
            instance + sum(svm(model.instance_classifiers[c](ranked[:k]), targets[k:]) for c in (0, 2))
        ) / 3
    assert_close(model.loss(output, 1), 0.7 * ce(output.logits, 1) + 0.1 * instance)


def test_acmil_loss(bag):
    model = with_biases(small_model("acmil", heads=3))
    output, hidden = model(bag), hidden_of(model, bag)
    weights = gated(model.attend, hidden).softmax(0).T
    branches = [ce(model.branch_classifiers[k](weights[k] @ hidden), 1) for k in range(3)]
    cosines = [F.cosine_similarity(a, b, dim=0) for a, b in itertools.combinations(weights, 2)]
    assert_close(output.logits, model.head.classifier(weights.mean(0) @ hidden))
    assert_close(model.loss(output, 1), ce(output.logits, 1) + sum(branches) / 3 + sum(cosines) / 3)


def test_acmil_hides_six_of_each_heads_top_ten_in_training_only(bag):
    model = small_model("acmil")
    output = model(bag)
    for attention, weights in zip(output.attention.T, output.for_loss["weights"], strict=True):
        hidden_from_head = set((weights == 0).nonzero()[:, 0].tolist())
        assert len(hidden_from_head) == 6 and hidden_from_head < set(attention.topk(10).indices.tolist())
    assert (model.eval()(bag).for_loss["weights"] > 0).all()


def test_madmil(bag):
    model = with_biases(small_model("madmil", heads=3))
    slices = hidden_of(model, bag).chunk(3, dim=1)
    pooled = [
        (gated(head, part).softmax(0) * part).sum(0) for head, part in zip(model.attend, slices, strict=True)
    ]
    assert [part.shape[1] for part in slices] == [11, 11, 11]
    assert_close(model(bag).logits, model.classifier(torch.cat(pooled)))


def test_dtfd(bag):
    model = with_biases(small_model("dtfd"))
    output, hidden, parts = model(bag), hidden_of(model, bag), model.split(len(bag), bag.device)
    assert parts.sum(0).eq(1).all() and sorted(parts.sum(1).tolist()) == [7, 7, 8, 8]
    weighted = [gated(model.attend_patches, hidden[part]).softmax(0) * hidden[part] for part in parts]
    pooled = torch.stack([each.sum(0) for each in weighted])
    logits = model.classify_slide((gated(model.attend_parts, pooled).softmax(0) * pooled).sum(0))
    assert_close(output.logits, logits)
    assert_close(output.patch[parts[2]], weighted[2] @ model.classify_part.weight.T)
    assert_close(
        model.loss(output, 0), ce(logits, 0) + sum(ce(model.classify_part(z), 0) for z in pooled) / 4
    )


def test_dtfd_tier_two_learns_on_detached_input(bag):
    model = small_model("dtfd")
    ce(model(bag).logits, 0).backward()
    assert model.project.linear.weight.grad is None and model.attend_parts.gate.weight.grad.any()


def test_mean_pool_is_the_function_that_mean_pool_ins_is(bag):
    instance, pooled = with_biases(small_model("mean_pool_ins")), small_model("mean_pool").eval()
    pooled.load_state_dict(instance.state_dict())
    assert_close(instance(bag).patch, instance.classifier(hidden_of(instance, bag)))
    assert_close(pooled(bag).logits, instance(bag).logits)


def test_max_pool_selects_winners_of_features_that_are_not_zero():
    model = make_model("max_pool", 3, width=3).eval()
    model.project.linear.weight.data = torch.eye(3)
    bag = torch.tensor([[0.0, 1, -1], [5, 0, -2], [1, 3, -3], [2, 2, -1]])
    assert model(bag).selection.tolist() == [False, True, True, False]
    assert_close(model(bag).logits, model.classifier(torch.tensor([5.0, 3, 0])))


def test_max_pool_ins_selects_each_class_winner(bag):
    output = with_biases(small_model("max_pool_ins", 3))(bag)
    assert_close(output.logits, output.patch.amax(0))
    assert set(output.selection.nonzero()[:, 0].tolist()) == set(output.patch.argmax(0).tolist())


@pytest.mark.parametrize("name", ["max_pool", "max_pool_ins"])
def test_retracing_only_the_winners_gives_the_full_gradient(name, bag):
    model = with_biases(small_model(name)).train()
    torch.manual_seed(1)
    fast = torch.autograd.grad(ce(model(bag).logits, 1), list(model.parameters()))
    torch.manual_seed(1)
    hidden = hidden_of(model, bag)
    hidden = hidden * model.project.mask.draw(hidden) / 0.75
    logits = model.classifier(hidden.amax(0)) if name == "max_pool" else model.classifier(hidden).amax(0)
    assert_close(fast, torch.autograd.grad(ce(logits, 1), list(model.parameters())))


def test_projection_has_the_value_and_gradient_of_plain_dropout(bag):
    layer = with_biases(Projection(WIDTH, 20, 0.25)).train()
    torch.manual_seed(1)
    fast = layer(bag)
    torch.manual_seed(1)
    plain = layer.linear(bag).relu() * layer.mask.draw(fast) / 0.75
    assert_close(fast, plain)
    gradients = [torch.autograd.grad(each.sin().sum(), list(layer.parameters())) for each in (fast, plain)]
    assert_close(*gradients)


@pytest.mark.parametrize("keep", [0.75, 0.5625, 1])
def test_dropout_keeps_its_share_in_every_column(keep):
    torch.manual_seed(0)
    mask = DropoutMask(keep).draw(torch.empty(40_000, 8))
    assert_close(mask.mean(0), torch.full((8,), float(keep)), atol=0.01, rtol=0)


def test_attention_dropout_leaves_the_mean_score_unchanged():
    torch.manual_seed(0)
    layer, hidden = GatedAttention(8, 16, 1, 0.25), torch.randn(1, 8)
    noisy = layer(hidden.expand(40_000, 8))
    assert noisy.std() > 0.1
    assert_close(noisy.mean(), layer.eval()(hidden)[0, 0], atol=0.01, rtol=0)


def test_dsmil(bag):
    model = with_biases(small_model("dsmil"))
    hidden = hidden_of(model, bag)
    patch, queries = model.classify_patch(hidden), model.query(hidden)
    weights = [(queries @ queries[patch[:, c].argmax()] / 4).softmax(0) for c in range(2)]
    bag_logits = model.classify_bag(torch.cat([each @ model.value(hidden) for each in weights]))
    output = model(bag)
    assert_close(output.logits, (patch.amax(0) + bag_logits) / 2)
    assert_close(output.attention[:, 0].softmax(0), weights[output.logits.argmax()])


def test_nystrom_attention_approaches_exact_attention_with_a_landmark_per_token(bag):
    layer = NystromAttention(WIDTH, heads=2, landmarks=len(bag))
    torch.nn.init.zeros_(layer.skip.weight)
    q, k, v = layer.to_qkv(layer.norm(bag)).view(len(bag), 3, 2, -1).permute(1, 2, 0, 3)
    exact = layer.to_output(F.scaled_dot_product_attention(q, k, v).transpose(0, 1).flatten(1))
    update, attention = layer(bag)
    assert (update - exact).norm() < 0.1 * exact.norm()
    assert_close(attention[:, 1], k[1] @ q[1, 0] / 8**0.5)


def test_pseudo_inverse_converges_to_the_inverse(bag):
    matrix = (3 * torch.eye(6) + bag[:6, :6] / 3).softmax(-1)
    assert_close(pseudo_inverse(matrix), matrix.inverse(), atol=1e-4, rtol=0)
