"""A sharding, exported as ONNX's multi-device annotations and as DTensor placements."""

import importlib
import math
import multiprocessing
import os
import runpy

import numpy as np
import onnx
from exporting import (
    assert_close,
    assert_same_results,
    count_loops,
    dim_options,
    get_twin,
    list_nodes,
    make_inputs,
    make_model,
    open_session,
)

MLP = "(float[n,6] x) => (float[n,6] y) { a = MatMul(x, u) h = Tanh(a) y = MatMul(h, v) }"


def export_mlp(cli, folder, *options):
    model = make_model(folder / "mlp.onnx", MLP, u=(6, 8), v=(8, 6))
    report = cli.json("export", model, "--dim=n=4", *options, "-o", folder / "out.onnx")
    return model, report["notes"]


def read_specs(node):
    """For each operand: the holders of each shard, and the count of shards by axis."""
    (configuration,) = node.device_configurations
    assert configuration.configuration_id == "headroom"
    specs = {}
    for spec in configuration.sharding_spec:
        groups = {group.key: list(group.value) for group in spec.index_to_device_group_map}
        counts = {dim.axis: dim.simple_sharding[0].num_shards for dim in spec.sharded_dim}
        specs[spec.tensor_name] = ([groups.get(key, [key]) for key in spec.device], counts)
    return specs


def test_onnx_says_which_device_holds_which_shard(cli, tmp_path):
    model, _ = export_mlp(cli, tmp_path, "--mesh=2x2", "--parallel=tensor,data")
    exported = onnx.load(tmp_path / "out.onnx")
    assert exported.ir_version == 11
    assert [(item.name, item.num_devices) for item in exported.configuration] == [("headroom", 4)]
    first, _, second = exported.graph.node
    assert read_specs(first) == {
        "x": ([[0, 2], [1, 3]], {0: 2}),
        "u": ([[0, 1], [2, 3]], {1: 2}),
        "a": ([[0], [2], [1], [3]], {0: 2, 1: 2}),
    }
    assert read_specs(second)["y"] == ([[0, 2], [1, 3]], {0: 2})
    rows, columns = first.device_configurations[0].sharding_spec[2].sharded_dim
    assert not rows.simple_sharding[0].HasField("dim_value")
    assert columns.simple_sharding[0].dim_value == 8
    assert_same_results(model, tmp_path / "out.onnx", {"n": 3})

    # Exporting the export replaces the annotations.
    again = [tmp_path / "out.onnx", "--mesh=2", "--parallel=stages", "-o", tmp_path / "two.onnx"]
    cli("export", *again)
    exported = onnx.load(tmp_path / "two.onnx")
    assert [item.num_devices for item in exported.configuration] == [2]
    first, _, second = exported.graph.node
    assert [node.device_configurations[0].pipeline_stage for node in (first, second)] == [0, 1]
    assert (read_specs(first)["u"], read_specs(second)["v"]) == (([[0]], {}), ([[1]], {}))


def test_uneven_sizes_are_said_to_be_lost(cli, tmp_path):
    _, notes = export_mlp(cli, tmp_path, "--mesh=2", "--shard=x=0:3+1,-1")
    assert any("uneven" in note for note in notes)


def test_onnx_loops_are_annotated_too(cli, shared, tmp_path):
    model, dims = get_twin(shared, "bert-base")
    options = ["--mesh=2", "--parallel=tensor", "--budget=60%", "--all-regions"]
    path = tmp_path / "out.onnx"
    cli("export", model, *dim_options(dims), *options, "-o", path, status=None)
    assert count_loops(path) > 0
    assert_same_results(model, path, dims)
    for node in list_nodes(onnx.load(path).graph):
        specs = read_specs(node) if node.device_configurations else {}
        assert set(specs) <= {*node.input, *node.output}
        for holders, counts in specs.values():
            assert len(holders) == math.prod(counts.values())
            assert sorted(sum(holders, [])) == [0, 1]
        if node.op_type == "Softmax":
            assert specs[node.output[0]] == ([[0], [1]], {1: 2})


def run_rank(rank, count, folder, inputs):
    import torch
    from torch.distributed.tensor.experimental import implicit_replication

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    store = (folder / "store").as_uri()
    torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=count)
    model = runpy.run_path(str(folder / "out.py"))["Model"]()
    with implicit_replication():
        output = model(*model.distribute(*map(torch.tensor, inputs.values())))
    shards = {name: weight.to_local().numpy() for name, weight in model.named_buffers()}
    np.savez(folder / f"{rank}.npz", output=output.full_tensor().numpy(), **shards)
    torch.distributed.destroy_process_group()


def test_pytorch_ranks_hold_their_shards_and_agree(cli, torch, tmp_path):
    importlib.import_module("torch.distributed.tensor.experimental")  # once, not in each rank

    model = make_model(tmp_path / "mlp.onnx", MLP, u=(6, 8), v=(8, 6))
    options = ["--dim=n=8", "--mesh=2x2", "--parallel=data,tensor", "--chunk=a..y:0:2"]
    cli("plan", model, *options, "-o", tmp_path / "plan.json")
    cli("export", tmp_path / "plan.json", "--all-regions", "-o", tmp_path / "out.py")
    assert count_loops(tmp_path / "out.py") == 1
    inputs = make_inputs(model, {"n": 6})
    fork = multiprocessing.get_context("fork")
    ranks = [
        fork.Process(target=run_rank, args=(rank, 4, tmp_path, inputs), daemon=True)
        for rank in range(4)
    ]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(120)
        assert rank.exitcode == 0
    u, v = map(onnx.numpy_helper.to_array, onnx.load(model).graph.initializer)
    for rank in range(4):
        saved, half = np.load(tmp_path / f"{rank}.npz"), slice(rank % 2 * 4, rank % 2 * 4 + 4)
        assert_close([saved["u"], saved["v"]], [u[:, half], v[half]])
        assert_close([saved["output"]], open_session(model).run(None, inputs))
