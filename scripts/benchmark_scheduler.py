"""The driver's processor time for each block, with the scheduler and client in it, and the workers that it could feed.

The blocks are those of ARCHIVE, sent as the runner sends them, to a function that does nothing.
"""

import argparse
import time

import ardask
from ardask.reading.indexing import index_archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    parser.add_argument("--blocks", type=int, default=2000)
    parser.add_argument("--block-seconds", type=float, default=0.4, help="how long a worker takes for a real block")
    args = parser.parse_args()
    with ardask.Cluster(workers=2) as cluster:
        blocks = index_archive(args.archive, cluster=cluster).blocks()
        blocks = (blocks * args.blocks)[: args.blocks]
        list(cluster.map(len, blocks[:8], "warming up"))
        start = time.process_time()
        list(cluster.map(len, blocks, "nothing"))
        cost = (time.process_time() - start) / len(blocks)
    print(f"{1e3 * cost:.1f} ms a block; projected limit: {args.block_seconds / cost:.0f} workers")


if __name__ == "__main__":
    main()
