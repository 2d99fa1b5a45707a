"""A campaign with planted segfaults, aborts, kills and hangs: is it on time, with nothing lost?

python -m benchmarks.campaign --minutes 60
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.command import footprint, fuzzops, processes_in

FAULTS = {
    "segfault": "crash",
    "abort": "crash",
    "kill": "crash",
    "always": "crash",
    "hang": "hang",
    "short_sum": "output",
    "biased": "output",
}
_LATE = 10  # seconds


def campaign(folder: Path, options: argparse.Namespace) -> dict[str, bool]:
    shutil.copy(Path(__file__).with_name("planted.py"), folder)
    seconds, peaks = 60 * options.minutes, [(0, 0)]
    timeout = ("--case-timeout", options.case_timeout)
    run = fuzzops(
        folder,
        *(
            "run",
            "planted.py",
            "-n",
            options.n,
            "--time",
            seconds,
            "--seed",
            options.seed,
            *timeout,
        ),
        *("--html", "report.html", "--junitxml", "report.xml"),
        meanwhile=lambda _: peaks.extend(map(footprint, processes_in(folder))),
    )
    left, report = processes_in(folder), run.report
    log = folder / "deaths.log"
    deaths = Counter(log.read_text().split() if log.exists() else [])
    findings = report["findings"]
    for target in report["targets"]:
        name = target["name"]
        found = "; ".join(f"{x['check']} at {x['call']}" for x in findings if x["target"] == name)
        print(
            f"{name:10} {target['signatures']:6} signatures {target['cases']:8} cases "
            f"{deaths[name]:4} deaths  {found}"
        )
    print(*report["notices"], *report["errors"], sep="\n")
    size, maps = map(max, zip(*peaks))
    print(f"{run.seconds:.1f} s of {seconds:g}; peak {size / 2**20:.0f} MiB and {maps} maps")
    stored = sorted(map(str, (folder / "fuzzops-corpus").glob("*")))
    replay = fuzzops(folder, "replay", "fuzzops-corpus", "planted.py", "-n", options.n, *timeout)
    ids = [sorted(x["id"] for x in each["findings"]) for each in (report, replay.report)]
    return {
        "it ended on time": seconds - _LATE <= run.seconds <= seconds + _LATE,
        "with status 1 and no error": (run.status, report["errors"]) == (1, []),
        "each kernel that died has a finding": set(deaths) <= {x["target"] for x in findings},
        "each fault is one finding, and there is no other": (
            sorted((x["target"], x["check"]) for x in findings) == sorted(FAULTS.items())
        ),
        "the corpus holds just those": stored == sorted(str(x["path"]) for x in findings),
        "each fails again in a replay": ids[0] == ids[1],
        "every target ran": all(each["cases"] for each in report["targets"]),
        "the reports are written": all((folder / f"report.{x}").exists() for x in ("html", "xml")),
        "no process is left": not left,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--case-timeout", type=float, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("-n", type=int, default=2)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="fuzzops-campaign-")).resolve()
    claims = campaign(folder, options)
    for claim, holds in claims.items():
        print("ok    " if holds else "FAILED", claim)
    print(f"The reports and the corpus are in {folder}")
    sys.exit(not all(claims.values()))


if __name__ == "__main__":
    main()
