"""Training on a GPU, beside the same machine's processor.

    python benchmarks/gpu.py DATA... [--model SPEC]... [--device cpu|cuda]...

Some users are kept out of each fit. It is shown 80% of their likes, and NDCG@20 says how well it
finds the rest. A short fit comes first, so that compiling is not timed. No text model is used.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

import kernel
from beside_geometric import step_seconds
from measuring import median_seconds
from newcomer.data.reading import read
from newcomer.models.graph.ginrec.nodes import Nodes, TrainingGraph
from newcomer.models.graph.torch_ops import CpuOps, GpuOps
from newcomer.models.spec import build_model
from newcomer.training.run import CPU, Run, checked_device, tensors_on
from newcomer.training.splits import Episodes, cut_histories, hold_out_users


def gated_layer():
    """The layer of kernel.py. Ours copies its edges to the GPU each time, as in training."""
    with tensors_on(checked_device("cuda")):
        links, e, weights = kernel.simulated(1_000_000)
        gradients = []
        for name, layer in {
            "newcomer": kernel.fused(links, e, weights, GpuOps),
            "PyTorch Geometric": kernel.geometric(links, e, weights),
        }.items():

            def both_ways(_=None, layer=layer):
                gradient = torch.autograd.grad(layer().square().sum(), [e, *weights])[0]
                torch.cuda.synchronize()
                return gradient

            gradients.append(both_ways().cpu())
            torch.cuda.reset_peak_memory_stats()
            seconds, peak = median_seconds(both_ways, range(30)), torch.cuda.max_memory_allocated()
            print(f"A gated layer, {name}: {1e3 * seconds:.1f} ms, {peak / 1e6:.0f} MB", flush=True)
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def ginrec_step(model, dataset, device):
    rng = np.random.default_rng(0)
    nodes, embedded = Nodes.learn(dataset, model, rng)
    graph = TrainingGraph(nodes, dataset, embedded)
    with tensors_on(device):
        seconds, _ = step_seconds(model, graph, CpuOps if device == CPU else GpuOps)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--model", action="append")
    parser.add_argument("--device", action="append")
    given = parser.parse_args()
    rng = np.random.default_rng(0)
    dataset, held = hold_out_users(read(given.data), rng)
    items = np.arange(len(dataset.catalog))
    episodes = Episodes.of(held, cut_histories(held, 0.8, rng=rng), items)
    devices = [*map(checked_device, given.device or ["cuda", CPU])]
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads, {len(held)} users")
    if devices != [CPU]:
        print(torch.cuda.get_device_name())
        gated_layer()
    for spec in given.model or ["ginrec", "fr-csu", "fedmf"]:
        model = build_model(spec)
        for device in devices:
            short = build_model(model, settings={"rounds" if model.federated else "steps": 2})
            short.fit(dataset, Run(device))
            started = time.perf_counter()
            scorer = model.fit(dataset, Run(device))
            line = f"{spec} on {device}: a fit {time.perf_counter() - started:.1f} s"
            if not model.federated:
                line += f", a step {ginrec_step(model, dataset, device):.3f} s"
            print(f"{line}, NDCG@20 {episodes.ndcg(scorer).mean():.4f}", flush=True)


if __name__ == "__main__":
    main()
