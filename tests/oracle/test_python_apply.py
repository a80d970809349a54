"""The Python package, as its users call it."""

import copy
import io
import re
import sys

import pytest
from conftest import ROOT

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
transformers = pytest.importorskip("transformers", reason="transformers is not installed")

from torch import nn  # noqa: E402
from torch_zoo import DECODER, take_step  # noqa: E402

MIB = 1 << 20


def make_mlp(*middle):
    return nn.Sequential(nn.Linear(16, 512), *middle, nn.GELU(), nn.Linear(512, 16))


def make_llama(**changes):
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**DECODER | changes))


def list_plans(model):
    return [plan for plan in model.forward.ledger.plans if plan.model is not None]


def measure_peak(call):
    """The most bytes that PyTorch's allocator held at once."""
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    events = [x for x in profile.profiler.kineto_results.events() if x.name() == "[memory]"]
    changes = torch.tensor([x.nbytes() for x in sorted(events, key=lambda x: x.start_ns())])
    return int(changes.cumsum(0).max())


def test_the_module_stays_itself(hr, tmp_path):
    plain = make_llama(tie_word_embeddings=True).eval()
    model, seen = copy.deepcopy(plain), []
    before = type(model), list(map(id, model.parameters())), list(model.state_dict())
    model.register_forward_hook(lambda *call: seen.append("whole"))
    for each in (model, plain):
        each.model.layers[0].mlp.register_forward_hook(lambda *call: call[2] * 3)
    assert hr.apply(model, budget="min") is model
    assert (type(model), list(map(id, model.parameters())), list(model.state_dict())) == before

    tokens = torch.randint(3, 199, (1, 100))
    options = {"max_new_tokens": 4, "do_sample": False, "attention_mask": torch.ones(1, 100)}
    assert model.generate(tokens, **options).equal(plain.generate(tokens, **options))
    assert seen == ["whole"] * 4 and list_plans(model)
    model.save_pretrained(tmp_path)
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), plain.state_dict())
    assert not any("forward" in vars(part) for part in hr.remove(model).modules())


@torch.no_grad()
def test_a_mask_is_left_out_only_while_it_is_causal(hr):
    plain = make_llama(num_hidden_layers=1).eval()
    model, tokens = hr.apply(copy.deepcopy(plain)), torch.randint(3, 199, (2, 600))
    for hidden in (0, 300, 0):
        mask = torch.ones(2, 600, dtype=torch.long)
        mask[1, 290:hidden] = 0
        got, wanted = (each(tokens, attention_mask=mask).logits for each in (model, plain))
        torch.testing.assert_close(got, wanted)
    assert [list(plan.masks.values()) for plan in model.forward.ledger.plans] == [["causal"], []]


def test_copies_have_their_own_weights(hr):
    model, x = hr.apply(make_mlp(), "min"), torch.randn(900, 16)
    wanted = model(x)
    torch.save(model, file := io.BytesIO())
    copies = copy.deepcopy(model), torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    nn.init.zeros_(model[0].weight)
    for other in copies:
        torch.testing.assert_close(other(x), wanted)
        assert list_plans(other)


@torch.inference_mode()
def test_it_keeps_a_budget_and_plans_again_as_sizes_change(hr):
    with torch.inference_mode(False):
        model = hr.apply(make_mlp(), budget="6MiB")
    for rows in (8000, 9000, 8900, 8800, 20000):
        x = torch.randn(rows, 16)
        torch.testing.assert_close(model(x), nn.Sequential.forward(model, x))
        assert measure_peak(lambda: model(x)) < 6 * MIB  # noqa: B023
    assert len(list_plans(model)) == 3
    with pytest.raises(hr.BudgetError, match="the least is") as refusal:
        model(x := torch.randn(200000, 16))
    assert hr.apply(model, refusal.value.least)(x).shape == x.shape


@pytest.mark.parametrize("budget", ["lots", -1, 0, "120%", 0.5, True, "1,5GiB"])
def test_a_wrong_budget_is_refused_at_once(hr, budget):
    with pytest.raises(ValueError, match="600MiB"):
        hr.apply(make_mlp(), budget)


def test_it_is_a_back_end_too(hr):
    model, x = make_mlp(), torch.randn(8000, 16)
    compiled = torch.compile(model, backend="headroom", options={"budget": "20%"})
    with torch.no_grad():
        torch.testing.assert_close(compiled(x), model(x))
        assert measure_peak(lambda: compiled(x)) < 0.2 * measure_peak(lambda: model(x))


def test_recomputing_draws_the_same_mask_and_updates_statistics_once(hr):
    plain = nn.Sequential(*(make_mlp(nn.BatchNorm1d(512), nn.Dropout(0.3)) for _ in range(4)))
    model, arguments = hr.apply(copy.deepcopy(plain), "min"), {"input": torch.randn(2000, 16)}
    for _ in range(2):
        got, wanted = take_step(model, arguments), take_step(plain, arguments)
        torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-5)
    assert model[0][1].num_batches_tracked == 2
    peaks = [measure_peak(lambda: take_step(x, arguments)) for x in (model, plain)]  # noqa: B023
    assert peaks[0] < 0.6 * peaks[1]


@pytest.mark.parametrize("has_adapter", [False, True])
def test_a_loss_needs_no_whole_logits_and_they_are_right_when_read(hr, has_adapter):
    plain = make_llama(vocab_size=8000, num_hidden_layers=1, tie_word_embeddings=True)
    if has_adapter:
        peft = pytest.importorskip("peft")
        adapter = peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False)
        plain = peft.get_peft_model(plain, adapter)
    model = hr.apply(copy.deepcopy(plain), "25%")
    tokens = torch.randint(3, 8000, (2, 256))
    arguments = {"input_ids": tokens, "labels": tokens.masked_fill(tokens < 2000, -100)}
    assert measure_peak(lambda: model(**arguments).loss.backward()) < 512 * 8000 * 4

    results = []
    for each in (model, plain):
        each.zero_grad()
        output = each(**arguments)
        (3 * output.loss).backward()
        torch.optim.SGD(each.parameters(), 0.5).step()
        results.append([output.loss, output.logits + 0, each.state_dict()])
        each.zero_grad()
        output = each(**arguments)
        (output.loss + output.logits.square().mean()).backward()
        results[-1].append([x.grad for x in each.parameters() if x.requires_grad])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-5)


def test_autocast_and_checkpointing_go_on_working(hr):
    plain = make_llama()
    model = hr.apply(copy.deepcopy(plain), "min")
    model.activation_checkpointing_enable()
    tokens = torch.randint(3, 199, (2, 64))
    arguments = {"input_ids": tokens, "labels": tokens, "use_cache": False}
    with torch.autocast("cpu", torch.bfloat16):
        got, wanted = take_step(model, arguments), take_step(plain, arguments)
    assert got[0][1].dtype == torch.bfloat16 and list_plans(model)
    torch.testing.assert_close(got, wanted, rtol=0.03, atol=0.005)


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = make_mlp(), make_mlp()

    def forward(self, x, total, *, skip):
        y = self.first(x)
        total.add_(y.detach().sum())
        if y.sum() > 1e9:
            y = -y
        y = self.second(y[skip:]).t()
        return y, y[0], x[1]


def test_what_cannot_be_traced_runs_as_it_did(hr):
    plain = Awkward()
    model, x = hr.apply(copy.deepcopy(plain), "30%"), torch.randn(3000, 16)
    for skip in (2, 5, 9):
        totals = torch.ones(()), torch.ones(())
        got, wanted = model(x, totals[0], skip=skip), plain(x, totals[1], skip=skip)
        torch.testing.assert_close([got, totals[0]], [wanted, totals[1]], check_stride=True)
        assert got[1].data_ptr() == got[0].data_ptr() and got[2].data_ptr() == x[1].data_ptr()
    got[0].sum().backward(), wanted[0].sum().backward()
    torch.testing.assert_close(
        model.first[0].bias.grad, plain.first[0].bias.grad, atol=1e-2, rtol=0
    )
    assert len(list_plans(model)) >= 2
    for report in (hr.report(model), hr.inspect(plain, (x, totals[1]), {"skip": 2})):
        assert re.search(r"branching.*test_python_apply.py:\d+", repr(report))
        assert report.peak_bytes > 3000 * 500 * 4


def test_a_report_draws_itself(hr, cli, tmp_path):
    model, x = nn.Sequential(), torch.randn(4000, 16)
    model.add_module("<b>", make_mlp())
    report = hr.inspect(model, (x,))
    hr.save(model, (x,), path=tmp_path / "model.pt2")
    wanted = cli.json("inspect", tmp_path / "model.pt2", "--runtime=pytorch")
    assert {key: getattr(report, key) for key in wanted} == wanted
    assert (tmp_path / "model.pt2").stat().st_size < model[0][0].weight.nbytes
    assert "image/svg+xml" in report._repr_html_() and "<b>" not in report._repr_html_()
    assert hr.inspect(model, x, train=True).gradient_bytes == sum(
        x.nbytes for x in model.parameters()
    )
    assert model[0][0].weight.device.type == "cpu"


def test_show_opens_the_window_on_the_model(hr, cli, tmp_path, monkeypatch):
    window = tmp_path / "window"
    window.write_text(f'#!/bin/sh\nexec "{cli.path}" inspect "$@" >"{tmp_path}/seen"\n')
    window.chmod(0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HEADROOM_WINDOW", str(window))
    assert hr.show(make_mlp(), torch.randn(9, 16)).wait() == 0
    assert "Sequential.pt2" in (tmp_path / "seen").read_text()
    window.unlink()
    with pytest.raises(hr.HeadroomError, match="not installed"):
        hr.show(make_mlp(), torch.randn(9, 16))


def test_the_manual_takes_a_model_from_out_of_memory_to_fitting(hr, capsys):
    page = (ROOT / "docs" / "pytorch.md").read_text()
    names = {}
    try:
        transformers.AutoConfig.from_pretrained(re.search(r'name = "(.*)"', page)[1])
    except OSError:
        pytest.skip("The model cannot be downloaded")
    for block in re.findall(r"```python\n(.*?)```", page.split("## The calls")[0], re.S):
        exec(block, names)
    print(capsys.readouterr().out, file=sys.stderr)
    budget = names["model"].forward.ledger.budget
    assert names["report"].arena_bytes > 4 * budget
    assert measure_peak(names["step"]) < budget
