"""Calls that cover the table of ATen ops. x is (2, 4, n, 6), and each must hold for any n ≥ 4.

Run as a script, it writes the fuzzer's first inputs into the given folder.
"""

import io
import json
import sys
import zipfile
from pathlib import Path

import torch
import torch.nn.functional as F


def written(x, change):
    y = x * 2
    view = y.transpose(1, 2)
    change(y)
    return y, view + 1


def unseen(x):
    with torch.no_grad():
        scale = x.abs().mean(1, keepdim=True)
    return x * scale + x.detach()


def classes(x):
    return (x[:, 0].abs() * 3).long().clamp(max=3)


def rows(x):
    return x.reshape(-1, 6)


MAPPED = {
    "shapes": lambda x, w: (
        x.flatten(1, 2).unflatten(1, (2, -1)).movedim(1, -1).mT,
        x[:, None, 1:-1:2, ..., -2].squeeze(1).expand(3, -1, -1, -1),
        *x.split([1, 3], 1), *x.chunk(2, -1), *x.unbind(0), x.narrow(2, -3, 3),
        torch.stack([x, x.flip(2, 3)], -2), torch.cat([x, torch.tensor([]), x[:, :, 1:]], 2),
        x.roll((-1, 7), (2, 3)), x.repeat(1, 1, 2, 1), x.repeat_interleave(2, 1), w.t(),
        F.pad(x, (1, 2), value=3), F.pad(x, (1, 0, 2, 1), "reflect"),
        F.pad(x, (1, 0, 2, 1), "replicate"), F.pixel_shuffle(x, 2), x.tril(1), x.triu(-1),
    ),
    "numbers": lambda x, w: (
        torch.add(x, w[0], alpha=2), 1 - x, x / 3, 2**x, x.square(), x.clamp(-0.5), x.clamp_max(1),
        torch.maximum(x, w[1]), (x.abs() + 1).rsqrt(), x.erf(), x.round(), x.addcmul(x, x, value=2),
        x * x.shape[2] + (x.shape[2] - 9) // 2, (x * 9).long() // -4, (x * 9).long() % 4,
        (x * 9).long().div(4, rounding_mode="trunc"), (x * 9).int() > 2.5, (x > 0) * x.double(),
        (x > 0) & ~(x > 1) | (x == x[0]), x.masked_fill(x < 0, -torch.inf), x.where(x != 0, 1),
        x.new_full((x.shape[2], 2), 7), torch.arange(1, x.shape[2], 2).float(), (x > 0).sum(2),
    ),
    "activations": lambda x, w: (
        F.silu(x), F.gelu(x), F.gelu(x, approximate="tanh"), F.mish(x), F.hardswish(x * 3),
        F.hardsigmoid(x * 3), F.leaky_relu(x, 0.2), F.elu(x, 2), F.softplus(x), F.relu6(x * 5),
        F.hardtanh(x), x.softmax(1), x.log_softmax(-2), F.dropout(x, 0.5, False),
    ),
    "reductions": lambda x, w: (
        x.sum(), x.mean((0, 2), True), x.amax(2), x.logsumexp(-1), x.min(), (x > 1).any(1),
        x.argmax(2), *x.max(2), *x.min(1, True), x.var(2), x.var((1, 3), False, True), x.cumsum(2),
        x.diff(dim=2, prepend=x[:, :, :1] * 2),
    ),
    "lookups": lambda x, w: (
        F.embedding(classes(x), w, padding_idx=1), x.gather(1, classes(x)[:, None]),
        w[classes(x)], x[:, classes(x)[0, 0] - 2], w[classes(x), classes(x)[:1, :, :1]],
        x.index_select(3, classes(x)[0, 0]),
    ),
    "products": lambda x, w: (
        F.linear(x, w, w[0]), torch.addmm(w[0], rows(x), w, alpha=2), x @ x.mT, w[0].outer(w[1]),
        torch.einsum("bhnd, de -> bnhe", x, w), torch.baddbmm(x[0], x[1], w.expand(4, 6, 6)),
    ),
    "pictures": lambda x, w: (
        F.conv2d(x, w.view(2, 2, 3, 3), w[0, :2], 2, (1, 2), groups=2),
        F.conv1d(x[..., 0], w.view(3, 4, 3)),
        F.conv_transpose2d(x, w.view(4, 1, 3, 3), None, 2, 1, 1), F.max_pool2d(x.round(), 3, 2, 1),
        F.avg_pool2d(x, 3, 1, 1, count_include_pad=False), F.adaptive_avg_pool2d(x, 1),
        F.interpolate(x, scale_factor=2), F.interpolate(x, scale_factor=3, mode="bilinear"),
        F.interpolate(x, (7, 5), mode="bilinear", align_corners=True),
    ),
    "norms": lambda x, w: (
        F.layer_norm(x, [6], w[0], w[1]), F.layer_norm(x, [6]), F.rms_norm(x, [6], w[0], 1e-3),
        F.group_norm(x, 2, w[0, :4], w[1, :4]), F.instance_norm(x),
        F.batch_norm(x, w[0, :4].detach(), w[1, :4].detach().abs(), w[2, :4]),
    ),
    "attention": lambda x, w: (
        F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], is_causal=True, enable_gqa=True),
        F.scaled_dot_product_attention(x, x, x, x[:, :1, None, :, 0] > -0.5, scale=0.3),
        F.scaled_dot_product_attention(x, x, x, (x @ x.mT).detach()),
        F.scaled_dot_product_attention(x, x, x, torch.ones_like(x @ x.mT).tril().bool()),
        F.scaled_dot_product_attention(x, x, x, torch.ones_like(x @ x.mT).tril(-2).bool()),
    ),
    "losses": lambda x, w: (
        F.cross_entropy(x, classes(x), ignore_index=1), F.mse_loss(x, x.sin()),
        F.cross_entropy(x, classes(x), w[0, :4].detach().abs()),
        F.nll_loss(x, classes(x), reduction="none"),
    ),
    "writes": lambda x, w: (
        *written(x, lambda y: y[:, 1:-1].relu_()), *written(x, lambda y: y[:, -1].fill_(2)),
        *written(x, lambda y: y[..., ::2].add_(1)), *written(x, lambda y: y.view(-1).neg_()),
        *written(x, lambda y: y.mT[0, :, 3:1].zero_()), *written(x, lambda y: y[0].copy_(w[0])),
        *written(x, lambda y: y.mT.flatten().zero_()),
        *written(x, lambda y: y.contiguous().zero_()), unseen(x),
    ),
}  # fmt: skip
# These have ops that only PyTorch can run.
FOREIGN = {
    "foreign": lambda x, w: (
        *x.sort(2, descending=True), x.cumprod(1), torch.lerp(x, w[0], 0.25), x.norm(dim=2),
        F.interpolate(x, (x.shape[2] + 3, 9)), x.mul(1).index_fill_(1, torch.tensor([1]), -1e-8),
        torch.view_as_real(torch.fft.rfft(x)), F.pad(x, (1, 1, 1, 1), "circular"),
        *written(x, lambda y: y.diagonal(0, 1, 3).zero_()), *x.tensor_split(1, 1),
    ),
}  # fmt: skip


class Calls(torch.nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.calls = calls
        self.inner = torch.nn.Linear(6, 6, bias=False)

    def forward(self, x):
        return self.calls(x, self.inner.weight)


def export(module):
    sizes = [{2: torch.export.Dim.AUTO}]
    return torch.export.export(module, (torch.randn(2, 4, 7, 6),), dynamic_shapes=sizes)


def shorten(value):
    if isinstance(value, dict):
        spare = ("metadata", "is_hop_single_tensor_return", "layout", "storage_offset", "device")
        return {key: shorten(item) for key, item in value.items() if key not in spare}
    return [shorten(item) for item in value] if isinstance(value, list) else value


if __name__ == "__main__":
    for name in sys.argv[2:] or MAPPED | FOREIGN:
        torch.export.save(export(Calls((MAPPED | FOREIGN)[name])), packed := io.BytesIO())
        with zipfile.ZipFile(packed) as archive:
            text = archive.read(next(x for x in archive.namelist() if x.endswith("/model.json")))
        program = {key: json.loads(text)[key] for key in ("graph_module", "schema_version")}
        del program["graph_module"]["module_call_graph"]
        text = json.dumps(shorten(program), separators=(",", ":"))
        Path(sys.argv[1], f"{name}.json").write_text(text.replace("-Infinity", "-1e30") + "\n")
