"""Fresh exports of other kinds of network, run at sizes that they were not exported at."""

import pytest
from cases import assert_same, run_headroom, run_runtime


def build_encoder_decoder(torch):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = torch.nn.Embedding(20, 8)
            self.encode = torch.nn.LSTM(8, 4, batch_first=True, bidirectional=True)
            self.decode = torch.nn.GRU(8, 8, batch_first=True)

        def forward(self, tokens):
            memory = self.encode(self.embed(tokens))[0]
            query = self.decode(self.embed(tokens.flip(1)))[0]
            return (query @ memory.transpose(1, 2)).tril().softmax(-1) @ memory

    return Model(), lambda size: torch.randint(0, 20, (2, size)), [1]


def build_generator(torch):
    nn = torch.nn
    model = nn.Sequential(
        nn.ReflectionPad2d(2),
        nn.Conv2d(3, 8, 5),
        nn.InstanceNorm2d(8),
        nn.PReLU(8),
        nn.Conv2d(8, 8, 3, 2, 1, groups=8),
        nn.GroupNorm(2, 8),
        nn.Hardswish(),
        nn.ConvTranspose2d(8, 8, 3, 2, 1, 1),
        nn.Upsample(scale_factor=2, mode="bicubic"),
        nn.Conv2d(8, 12, 3, padding=1, padding_mode="replicate"),
        nn.PixelShuffle(2),
    )
    return model, lambda size: torch.randn(1, 3, size, size + 3), [2, 3]


def build_speech(torch):
    """Masked assignment, and a length that the model works out, as in speech synthesis."""

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.duration = torch.nn.Conv1d(256, 600, 1)
            self.decode = torch.nn.ConvTranspose1d(256, 1, 16, 8)

        def forward(self, hidden):
            durations = self.duration(hidden)[0, 0] * 3
            durations[durations < 0] = 1.5
            ends = durations.ceil().long().cumsum(0)
            path = (torch.arange(ends[-1])[None] < ends[:, None]).float()
            sound = self.decode(hidden @ (path - torch.nn.functional.pad(path, (0, 0, 1, -1))))
            return torch.stft(sound[0], 16, 4, window=torch.hann_window(16), return_complex=False)

    return Model(), lambda size: torch.randn(1, 256, size), [2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("build", [build_encoder_decoder, build_generator, build_speech])
def test_export_runs(cli, torch, tmp_path, build):
    torch.manual_seed(0)
    module, make_input, open_axes = build(torch)
    model = tmp_path / "model.onnx"
    torch.onnx.export(
        module.eval(),
        (make_input(8),),
        model,
        input_names=["x"],
        opset_version=17,
        dynamo=False,
        dynamic_axes={"x": {axis: f"size{axis}" for axis in open_axes}},
    )
    inputs = {"x": make_input(13).numpy()}
    assert cli.json("inspect", model)["peak_bytes"] > 0
    assert_same(run_headroom(cli, model, inputs, tmp_path), run_runtime(model, inputs))
