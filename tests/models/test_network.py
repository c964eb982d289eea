import numpy as np
import pytest

from voxfuse.models.onnx_network import OnnxNetwork

torch = pytest.importorskip("torch", reason="needs the train extra")
from voxfuse.models.network_trainer import NetworkTrainer  # noqa: E402


def batch(step):
    """Four classes that differ in which bands vary."""
    classes = np.arange(8) % 4
    spread = 0.2 + 2.0 * (np.arange(64) // 16 == classes[:, None, None])
    return (np.random.default_rng(step).normal(size=(8, 32, 64)) * spread).astype("f4"), classes


@pytest.fixture(scope="module")
def trained():
    torch.set_num_threads(1)
    trainer = NetworkTrainer(
        labelled=4, taught=np.empty((4, 0), np.float32), steps=30, seed=0, lr=0.003
    )
    return trainer, [trainer.step(*batch(step)) for step in range(20)]


def test_it_learns(trained):
    losses = trained[1]
    assert np.mean(losses[-3:]) < 0.3 * np.mean(losses[:3])


def test_the_onnx_export_equals_torch_at_any_length_and_gain(trained):
    trainer = trained[0]
    exported = OnnxNetwork(trainer.to_onnx(), name="test")
    trainer.network.eval()
    for frames in (57, 333):
        energies = np.random.default_rng(0).normal(10, 2, (frames, 64)).astype("f4")
        with torch.no_grad():
            expected = trainer.network(torch.from_numpy(energies[None]).to(trainer.device))[0]
        np.testing.assert_allclose(exported.embed(energies + 3), expected.cpu(), atol=2e-3)
