"""The classic BUGS examples, through the command line: `make bugs FOLDER=.../inst/classic-bugs`.

Each folder's first test script names the model, the data, the initial values and the monitors.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path
from statistics import median

from bayescheck.jags.rdump import read_dump
from benchmarks.commands import BAYESCHECK
from benchmarks.running import execute, header, row


def command(folder: Path) -> list[object]:
    script = min(folder.glob("*test1.cmd")).read_text()

    def named(pattern: str) -> list[str]:
        return re.findall(rf'(?m)^{pattern} +"?([\w.-]+(?:\[[^]]*\])?)', script)

    words = [
        BAYESCHECK,
        "run",
        folder / named("model in")[0],
        "--data",
        folder / named("data in")[0],
    ]
    words += [f"--inits={folder / name}" for name in named("(?:inits|parameters) in")[:1]]
    return [*words, "--monitor", ",".join(named("monitor")), "--seed", 1]


def gap(folder: Path, parameters: dict) -> str:
    """The largest distance from a published mean, in published sds."""
    if not (path := folder / "bench-test1.R").exists():
        return "–"
    (table,) = read_dump(text := path.read_text()).values()
    names = re.findall(r'"([^"]+)"', text.partition(".Dimnames")[2])
    means = {name: entry["mcmc"]["mean"] for name, entry in parameters.items()}
    gaps = [
        abs(means[name] - mean) / sd
        for name, (mean, sd, *_) in zip(names, table.reshape(-1, 4), strict=False)
        if means.get(name) is not None and sd > 0
    ]
    return f"{max(gaps):.2f}" if gaps else "–"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="the names of some examples")
    arguments, seconds = parser.parse_args(), []
    header("Example", "Verdict", "Gap", "Seconds")
    for folder in sorted(arguments.folder.glob("vol*/*/"), key=lambda path: path.name):
        if arguments.only and folder.name not in arguments.only:
            continue
        with tempfile.TemporaryDirectory() as out:
            finished = execute([*command(folder), "--out", out])
            summary = Path(out, "summary.json")
            run = json.loads(summary.read_text()) if summary.exists() else None
        verdict = run["verdict"] if run else finished.output.strip().rpartition("\n")[2]
        row(
            folder.name,
            verdict,
            gap(folder, run["parameters"] if run else {}),
            f"{finished.seconds:.0f}",
        )
        seconds.append(finished.seconds)
    print(f"\nThe median took {median(seconds):.1f} seconds.")


if __name__ == "__main__":
    main()
