"""Every figure of speed in one run.

python -m benchmarks.speed
"""

from benchmarks import detection, scaling, throughput


def main() -> None:
    throughput.main([])
    scaling.main([])
    methods = ["--methods", "fuzzops", "hypothesis"]
    detection.main([*methods, "--seconds", "3", "--baseline-seconds", "30"])


if __name__ == "__main__":
    main()
