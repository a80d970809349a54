"""Models of real proportions for the lessons. Their files hold no weights."""

from onnx_writer import FLOAT, INT8, INT64, UINT8, Graph

HEAD = 64


def product(graph: Graph, name: str, x: str, inputs: int, outputs: int, rank: int = 0) -> str:
    """With a rank, it has a LoRA adapter beside it."""
    with graph.module(name):
        y = graph.op("MatMul", "product", x, graph.absent("weight", [inputs, outputs]))
        if rank == 0:
            return y
        narrow = graph.op("MatMul", "narrow", x, graph.absent("lora_down", [inputs, rank]))
        change = graph.op("MatMul", "change", narrow, graph.absent("lora_up", [rank, outputs]))
        return graph.op("Add", "out", y, change)


def normalise(graph: Graph, x: str, width: int) -> str:
    return graph.op("LayerNormalization", "normed", x, graph.absent("norm", [width]))


def split_heads(graph: Graph, name: str, x: str, *heads: int) -> str:
    """Puts the heads' axes before the tokens."""
    split = graph.op(
        "Reshape", f"{name}_split", x, graph.integers(f"{name}_shape", 0, 0, *heads, HEAD)
    )
    order = [0, *range(2, 2 + len(heads)), 1, 2 + len(heads)]
    return graph.op("Transpose", f"{name}_heads", split, perm=order)


def attend(graph: Graph, query: str, key: str, value: str, rank: int, mask: str | None) -> str:
    """Gives the heads side by side again."""
    scaled = graph.op("Mul", "query_scaled", query, graph.stored("scale", FLOAT, [], [HEAD**-0.5]))
    turned = graph.op("Transpose", "key_turned", key, perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = graph.op("MatMul", "scores", scaled, turned)
    if mask is not None:
        scores = graph.op("Where", "masked", mask, scores, graph.stored("never", FLOAT, [], [-1e9]))
    context = graph.op("MatMul", "context", graph.op("Softmax", "weights", scores, axis=-1), value)
    order = [0, rank - 2, *range(1, rank - 2), rank - 1]
    by_token = graph.op("Transpose", "by_token", context, perm=order)
    return graph.op("Reshape", "merged", by_token, graph.integers("token_shape", 0, 0, -1))


def causal_mask(graph: Graph, token_ids: str, past: str | None) -> str:
    def measure(name: str, x: str, axis: int) -> str:
        shape = graph.op("Shape", f"{name}_shape", x, start=axis, end=axis + 1)
        return graph.op("Squeeze", name, shape)

    with graph.module("mask"):
        zero, one = graph.stored("zero", INT64, [], [0]), graph.stored("one", INT64, [], [1])
        start = zero if past is None else measure("start", past, 2)
        end = graph.op("Add", "end", start, measure("length", token_ids, 1))
        places = graph.op("Range", "places", start, end, one)
        queries = graph.op("Unsqueeze", "queries", places, graph.integers("axes", 1))
        return graph.op(
            "GreaterOrEqual", "allowed", queries, graph.op("Range", "keys", zero, end, one)
        )


def decoder(graph: Graph, has_cache: bool, rank: int = 0) -> bytes:
    """The sizes of Llama 3.2 1B. Four heads of queries share each head of keys and values."""
    depth, width, inner, shared, group, vocabulary = 16, 2048, 8192, 8, 4, 128256
    token_ids = graph.input("token_ids", ["batch", "tokens"], INT64)
    pasts = {
        (index, kind): graph.input(f"past.{index}.{kind}", ["batch", shared, "past", HEAD])
        for index in range(depth if has_cache else 0)
        for kind in ("key", "value")
    }
    mask = causal_mask(graph, token_ids, pasts.get((0, "key")))
    with graph.module("embeddings"):
        table = graph.absent("weight", [vocabulary, width])
        x = graph.op("Gather", "words", table, token_ids)

    def remember(index: int, kind: str, normed: str) -> str:
        new = product(graph, kind, normed, width, shared * HEAD, rank if kind == "value" else 0)
        heads = split_heads(graph, kind, new, shared)
        if has_cache:
            heads = graph.op("Concat", f"{kind}_cache", pasts[index, kind], heads, axis=2)
            graph.output(heads, ["batch", shared, "all", HEAD])
        return graph.op("Unsqueeze", f"{kind}_shared", heads, graph.integers(f"{kind}_axes", 2))

    for index in range(depth):
        with graph.module(f"layer.{index}"), graph.module("attention"):
            normed = normalise(graph, x, width)
            query = product(graph, "query", normed, width, width, rank)
            query = split_heads(graph, "query", query, shared, group)
            key, value = remember(index, "key", normed), remember(index, "value", normed)
            merged = attend(graph, query, key, value, 5, mask)
            x = graph.op("Add", "sum", x, product(graph, "output", merged, width, width))
        with graph.module(f"layer.{index}"), graph.module("feed_forward"):
            normed = normalise(graph, x, width)
            gate = graph.op("Gelu", "open", product(graph, "gate", normed, width, inner))
            gated = graph.op("Mul", "gated", gate, product(graph, "up", normed, width, inner))
            x = graph.op("Add", "sum", x, product(graph, "down", gated, inner, width))
    with graph.module("head"):
        hidden, turned = normalise(graph, x, width), graph.op("Transpose", "turned", table)
    return graph.encode(
        graph.op("MatMul", "logits", hidden, turned), ["batch", "tokens", vocabulary]
    )


def chat_model() -> bytes:
    return decoder(Graph("Chat model", batch=1, tokens=1, past=4095), has_cache=True)


def lora_model() -> bytes:
    return decoder(Graph("Chat model with adapters", batch=1, tokens=512), False, rank=16)


def encoder() -> bytes:
    """The sizes of BERT-base."""
    graph = Graph("Text encoder", batch=16, tokens=4096)
    depth, width, inner, vocabulary = 12, 768, 3072, 30522
    token_ids = graph.input("token_ids", ["batch", "tokens"], INT64)
    with graph.module("embeddings"):
        x = graph.op("Gather", "words", graph.absent("weight", [vocabulary, width]), token_ids)
    for index in range(depth):
        with graph.module(f"layer.{index}"), graph.module("attention"):
            normed = normalise(graph, x, width)
            query, key, value = (
                split_heads(graph, name, product(graph, name, normed, width, width), width // HEAD)
                for name in ("query", "key", "value")
            )
            merged = attend(graph, query, key, value, 4, None)
            x = graph.op("Add", "sum", x, product(graph, "output", merged, width, width))
        with graph.module(f"layer.{index}"), graph.module("feed_forward"):
            wide = product(graph, "up", normalise(graph, x, width), width, inner)
            active = graph.op("Gelu", "active", wide)
            x = graph.op("Add", "sum", x, product(graph, "down", active, inner, width))
    return graph.encode(x, ["batch", "tokens", width])


def denoiser() -> bytes:
    """The sizes of DnCNN: 17 convolutions of 3 × 3, with 64 channels between them."""
    graph = Graph("Denoiser", height=1024, width=2048)
    x = image = graph.input("image", [1, 3, "height", "width"])
    widths = [3, *[64] * 16, 3]
    for index in range(17):
        with graph.module(f"layer.{index}"):
            weight = graph.absent("weight", [widths[index + 1], widths[index], 3, 3])
            x = graph.op("Conv", "features", x, weight, pads=[1] * 4)
            x = graph.op("Relu", "active", x) if index < 16 else x
    return graph.encode(graph.op("Sub", "clean", image, x), [1, 3, "height", "width"])


def quantised() -> bytes:
    """A block as wide as those of a 7B model, stored in three ways. Each is an output."""
    graph = Graph("One block in three forms", tokens=1024)
    width, inner, block = 4096, 16384, 32
    x = graph.input("x", ["tokens", width])

    def plain(x: str, inputs: int, outputs: int) -> str:
        return graph.op("MatMul", "product", x, graph.absent("weight", [inputs, outputs]))

    def in_bytes(x: str, inputs: int, outputs: int) -> str:
        codes = graph.absent("codes", [inputs, outputs], INT8)
        scales = graph.absent("scales", [outputs])
        return graph.op("com.microsoft:DynamicQuantizeMatMul", "product", x, codes, scales)

    def in_nibbles(x: str, inputs: int, outputs: int) -> str:
        codes = graph.absent("codes", [outputs, inputs // block, block // 2], UINT8)
        scales = graph.absent("scales", [outputs, inputs // block])
        sizes = {"K": inputs, "N": outputs, "bits": 4, "block_size": block}
        return graph.op("com.microsoft:MatMulNBits", "product", x, codes, scales, **sizes)

    ends = []
    for name, multiply in {"float32": plain, "int8": in_bytes, "int4": in_nibbles}.items():
        with graph.module(name):
            with graph.module("up"):
                wide = multiply(x, width, inner)
            active = graph.op("Gelu", "active", wide)
            with graph.module("down"):
                narrow = multiply(active, inner, width)
            ends.append(graph.op("Add", "y", x, narrow))
    for end in ends[1:]:
        graph.output(end, ["tokens", width])
    return graph.encode(ends[0], ["tokens", width])
