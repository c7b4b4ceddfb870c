import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from benchmarks.timing import Row, run_named

# Each benchmark's module and function, and the rows that it gives.
BENCHMARKS = {
    "ridge.vae_map": ("ridge", "ridge-weights"),
    "mapping.stage": ("mapping-stage",),
    "steps.semantic": ("semantic-step",),
    "steps.graph": ("graph-step",),
    "steps.contrastive": ("mindalign-step", "dual-teacher-step"),
    "targets.pictures_to_latents": ("targets",),
    "images.pixel_metrics": ("image-metrics",),
    "loading.participant": ("load",),
    "app.full_size": ("app", "app-start", "app-page", "app-slider"),
}


def main() -> None:
    known = [name for names in BENCHMARKS.values() for name in names]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--json", action="store_true", help="print only JSON")
    options = parser.parse_args()
    if unknown := set(options.names).difference(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}")

    rows = []
    for benchmark, names in BENCHMARKS.items():
        if options.names and not set(names).intersection(options.names):
            continue
        # A process each, so that none inherits another's memory or threads.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            measured = pool.submit(run_named, benchmark).result()
        rows += measured
        if not options.json:
            for row in measured:
                print(describe(row), flush=True)
    if options.json:
        print(json.dumps(rows, indent=1))


def describe(row: Row) -> str:
    shown = ("name", "speedup", "seconds", "baseline", "baseline_seconds")
    extra = "".join(f"\n    {key}: {value}" for key, value in row.items() if key not in shown)
    return (
        f"{row['name']}: {row['speedup']:.2f}× ({row['seconds']:.4g} s against "
        f"{row['baseline_seconds']:.4g} s for {row['baseline']}){extra}"
    )


if __name__ == "__main__":
    main()
