import jax
import numpy as np
import pytest
from benchmarks import training

from tsjax.networks.autoencoders import ConvDAE


def test_the_peer_is_the_same_network():
    torch = pytest.importorskip("torch", reason="needs PyTorch, from the peers extra")
    peer, x = training.torch_dae(torch.nn), torch.rand(2, 1, 8, 8)
    convs, params = [layer for layer in peer if isinstance(layer, torch.nn.Conv2d)], {}
    for name, conv in zip(("encode1", "encode2", "decode1", "decode2"), convs, strict=True):
        kernel = conv.weight.detach().permute(2, 3, 1, 0).numpy()
        params[name] = {"kernel": kernel, "bias": conv.bias.detach().numpy()}
    ours = jax.default_matmul_precision("highest")(jax.jit(ConvDAE().apply))(
        {"params": params}, x[:, 0, :, :, None].numpy()
    )
    np.testing.assert_allclose(ours[..., 0], peer(x)[:, 0].detach(), atol=1e-5)


def test_every_side_of_each_case_learns():
    for case in training.cases(quick=True):
        for call in (case.ours, *case.peers.values()):
            first, *_, last = (float(call()) for _ in range(4))
            assert last < first
