"""apply() and .pt2 files on the architectures that people run."""

import copy

import numpy as np
import pytest
from cases import slow

pytest.importorskip("diffusers", reason="PyTorch's model libraries are not installed")

from torch_zoo import ZOO, list_results, take_step

QUICK = {
    True: ("llama", "bert", "whisper", "vae", "resnet", "vit"),
    False: ("llama", "vit"),
}


@pytest.mark.parametrize(
    ("name", "trains"),
    [
        (name, trains) if name in QUICK[trains] else slow(name, trains)
        for trains in QUICK
        for name in ZOO
    ],
)
def test_the_least_plan_gives_the_same_results(hr, torch, name, trains):
    make, draw = ZOO[name]
    plain = make().train(trains)
    model = hr.apply(copy.deepcopy(plain), budget="min")
    for size in (16, 24):
        arguments = draw(size)
        with torch.set_grad_enabled(trains):
            got, wanted = take_step(model, arguments), take_step(plain, arguments)
        torch.testing.assert_close(got, wanted, rtol=1e-3, atol=2e-5)
        assert bool(wanted[1]) == trains
    ledger = model.forward.ledger
    assert not [sentence for sentence in ledger.untraced if "without a plan" in sentence]
    assert any(plan.model is not None for plan in ledger.plans)


@pytest.mark.parametrize("name", ZOO)
def test_it_opens_as_a_pt2_file(hr, torch, cli, tmp_path, name):
    make, draw = ZOO[name]
    model, arguments = make().eval(), draw(16)
    hr.save(model, (), arguments, tmp_path / "model.pt2")
    report = cli.json("inspect", tmp_path / "model.pt2")
    assert report["bound"] == "exact"
    assert report["weight_bytes"] >= 0.9 * sum(x.nbytes for x in model.parameters())

    model.register_forward_hook(lambda *call: tuple(list_results(call[2])))
    arguments = {key: x.clone() for key, x in arguments.items()}
    torch.export.save(torch.export.export(model, (), arguments), tmp_path / "whole.pt2")
    for key, x in arguments.items():
        np.save(tmp_path / f"{key}.npy", x.numpy())
    if name != "vit":  # its antialiased resize is PyTorch's alone
        cli("run", tmp_path / "whole.pt2", "--inputs", tmp_path, "--save", tmp_path)
        for i, wanted in enumerate(model(**arguments)):
            got = np.load(tmp_path / f"output_{i}.npy")
            np.testing.assert_allclose(got, wanted.detach(), rtol=1e-3, atol=1e-4)
