"""The arithmetic that a step needs, and how fast this machine multiplies matrices."""

import time

import torch


def synchronised_clock():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def matmul_rate(network):
    """Operations a second: the best of PyTorch's square products in the network's precision."""
    best = 0.0
    for size in (1024, 2048, 4096, *[8192] * (network.device.type == "cuda")):
        matrix = torch.randn(size, size, device=network.device).to(network.dtype)
        for _ in range(5):
            started = synchronised_clock()
            matrix @ matrix
            best = max(best, 2 * size**3 / (synchronised_clock() - started))
    return best


def distinct(turns):
    """Counts the turns' prefixes, the pairs of them that attention joins, and those whose next token is trained."""
    nodes, pairs, predicting = {}, 0, set()
    for turn in turns:
        node = None
        for depth, token in enumerate(turn.prompt_ids + turn.sampled_ids[:-1], 1):
            pairs += depth * ((node, token) not in nodes)
            node = nodes.setdefault((node, token), len(nodes))
            if depth >= len(turn.prompt_ids):
                predicting.add(node)
    return len(nodes), pairs, len(predicting)


def training_operations(network, turns, *, attention=False):
    """Forwards and backwards, for each distinct token once. A frozen weight takes four, and a trained one six."""

    def of(module):
        return sum(weight.numel() * (6 if weight.requires_grad else 4) for weight in module.parameters())

    tokens, pairs, predicting = distinct(turns)
    linear = tokens * sum(map(of, network.layers)) + predicting * of(network.model.get_output_embeddings())
    width = sum(layer.self_attn.q_proj.out_features for layer in network.layers)
    return linear + attention * pairs * 14 * width  # Two products forwards and five backwards.
