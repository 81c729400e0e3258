"""The driver's processor time for each block of ``features``, with the scheduler in it, and the workers it could feed.

The same steps run in long blocks and in short ones, so that what a step costs the driver cancels out.
"""

import argparse
import tempfile
import time

import ardask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    parser.add_argument("--block-seconds", type=float, default=0.7, help="how long a worker takes for a real block")
    args = parser.parse_args()
    costs = {}
    with ardask.Cluster(workers=2) as cluster:
        for block in (512, 512, 8):  # The first run also starts the cluster.
            with tempfile.TemporaryDirectory() as folder:
                start = time.process_time()
                steps = len(ardask.write_features(args.archive, folder, block=block, cluster=cluster).timeline)
                costs[block] = time.process_time() - start
    cost = (costs[8] - costs[512]) / (steps / 8 - steps / 512)
    print(f"{1e3 * cost:.1f} ms a block; projected limit: {args.block_seconds / cost:.0f} workers")


if __name__ == "__main__":
    main()
