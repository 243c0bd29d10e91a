import numpy as np
import pytest
import torch

from mvbench import FitError, InputError, Method
from mvbench.toolkit.nn.adam import Adam
from mvbench.toolkit.nn.training import Trainer, validate_codes


def make_trainer(n_samples=50, seed=0, snapshots=False, **settings):
    class StubMethod(Method):
        def cluster(self, views):
            return np.zeros(views.n_samples, dtype=int)

    method = StubMethod(1, random_state=seed, **settings)
    return Trainer(method.fit([np.eye(2)], snapshots=snapshots), n_samples)


def minimise_quadratic(trainer, stage="only", steps=10, **options):
    """Minimise a noisy quadratic, and return its parameter and the batches."""
    weight, batches = torch.randn(3, requires_grad=True), []

    def compute_losses(rows):
        batches.append(rows.tolist())
        return {"fit": (weight - torch.rand(3)).square().sum(), "size": weight.abs().sum()}

    trainer.run(stage, compute_losses, Adam([weight], 0.1), steps=steps, **options)
    return weight.detach(), batches


@pytest.mark.parametrize(("n", "size"), [(2, 1), (5, 2), (33, 32), (64, 32), (257, 256), (9, 100)])
def test_an_epoch_contains_every_row_once_and_no_batch_has_one_row(n, size):
    with make_trainer(n) as trainer:
        steps = trainer.count_steps(1, size)
        _, batches = minimise_quadratic(trainer, steps=steps, batch_size=size)
    assert sorted(np.concatenate(batches)) == list(range(n))
    assert 2 <= min(map(len, batches)) <= max(map(len, batches)) <= max(size, 3)


@pytest.mark.parametrize(("n", "lengths"), [(11, [4, 4]), (8, [4, 4]), (3, [3])])
def test_drop_last_yields_full_batches_unless_there_are_none(n, lengths):
    with make_trainer(n) as trainer:
        trainer.drop_last = True
        _, batches = minimise_quadratic(trainer, steps=trainer.count_steps(9, 4), batch_size=4)
    assert list(map(len, batches)) == 9 * lengths
    assert set(np.concatenate(batches)) == set(range(n))


def test_training_is_seeded_and_restores_torch_state():
    def train_with_seed(seed):
        with make_trainer(seed=seed) as trainer:
            return minimise_quadratic(trainer)[0]

    first = train_with_seed(0)
    torch.manual_seed(99)
    state = torch.get_rng_state()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            repeated = train_with_seed(0)
            assert not torch.is_grad_enabled()
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(first, repeated)
    assert not torch.equal(first, train_with_seed(1))


def test_history_spans_stages_and_has_bounded_length():
    with make_trainer() as trainer:
        for stage, steps in (("a", 120), ("b", 7), ("c", 50), ("d", 50)):
            minimise_quadratic(trainer, stage, steps)
    history = trainer.method.history_
    steps = [entry["step"] for entry in history]
    assert 50 <= len(history) <= 100
    assert steps == sorted(set(steps))
    assert steps[-1] == 227
    assert {entry["stage"] for entry in history} == set("abcd")
    assert all(e["loss"] == pytest.approx(e["fit"] + e["size"]) for e in history)


def test_hook_runs_at_its_interval_and_can_stop_the_stage():
    calls = []
    with make_trainer() as trainer:
        minimise_quadratic(
            trainer, steps=100, hook=lambda step: calls.append(step) or step == 6, every=3
        )
    assert calls == [0, 3, 6]
    assert trainer.step == trainer.method.history_[-1]["step"] == 6


def test_snapshots_cover_a_stage_from_start_to_end():
    with make_trainer(snapshots=True) as trainer:
        minimise_quadratic(trainer, steps=20, embed=lambda: {"embedding": torch.ones(50, 2)})
    assert list(trainer.method.snapshots_) == [0, 4, 8, 12, 16, 20]


def test_anneal_decays_and_restores_the_learning_rate():
    weight, trajectory = torch.zeros(1, requires_grad=True), []
    sgd = torch.optim.SGD([weight], lr=2.0)

    def compute_losses(rows):
        trajectory.append(-weight.item())
        return {"sum": weight.sum()}

    with make_trainer() as trainer:
        trainer.run("annealed", compute_losses, sgd, steps=8, anneal=True)
        trainer.run("steady", compute_losses, sgd, steps=2)
    assert list(np.diff(trajectory) / 2) == [1, 1, 1, 1, 1, 0.75, 0.5, 0.25, 1]


def test_nan_loss_error_names_the_term_and_stage():
    weight = torch.tensor(-1.0, requires_grad=True)
    with make_trainer() as trainer, pytest.raises(FitError, match=r"root loss became nan.*warm"):
        trainer.run("warm", lambda rows: {"root": weight.sqrt()}, Adam([weight], 1), steps=5)


@pytest.mark.parametrize(
    ("codes", "message"),
    [(torch.ones(5, 3) + 1e-7 * torch.eye(5, 3), "collapsed"), (torch.eye(3).log(), "infinity")],
)
def test_collapsed_or_non_finite_codes_raise_fit_error(codes, message):
    with pytest.raises(FitError, match=message):
        validate_codes(codes)


def test_small_but_distinct_codes_pass():
    assert validate_codes(1e-9 * torch.eye(3)).shape == (3, 3)


def test_unavailable_device_raises_input_error():
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        make_trainer(device="cuda:99")


def test_adam_matches_reference_and_skips_unused_parameters():
    weight = torch.tensor([1.0, -2.0], requires_grad=True)
    unused = torch.ones(1, requires_grad=True)
    adam, expected, mean, square = Adam([weight, unused], 0.1), np.array([1.0, -2.0]), 0, 0
    for t in range(1, 6):
        weight.pow(4).sum().backward()
        adam.step()
        gradient = 4 * expected**3
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        expected = expected - 0.1 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(weight.detach(), expected, rtol=1e-5)
    assert unused.item() == 1
