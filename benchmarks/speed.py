"""The search beside the released fuzzops and plain Hypothesis, in one run of about 20 minutes.

python -m benchmarks.speed
"""

from benchmarks import detection, throughput

DETECTIONS = {
    "Realistic kernels": "--set realistic --methods fuzzops --seeds 5 6",
    "The same, by the others": "--set realistic --methods released hypothesis",
    "The first faults in little time": "--variants faulty --methods fuzzops:2 released",
    "Realistic faults in little time": "--set realistic --variants faulty --methods fuzzops:2",
    "The first faults, and shrinking them": "--variants faulty --methods fuzzops --shrink",
    "Signatures a second": "--variants correct --methods fuzzops:5 released:5",
}


def main() -> None:
    for title, arguments in DETECTIONS.items():
        print(f"\n{title}", flush=True)
        detection.main(arguments.split())
    print("\nSoftmax")
    throughput.main(["--only", "softmax", "--seconds", "10"])


if __name__ == "__main__":
    main()
