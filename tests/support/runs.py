"""Real ardask processes, to watch and to disturb."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numcodecs import blosc

from ardask.engine.ledger import ENTRY, State
from ardask.formats.stores import read_attributes, read_intact


def wait_until(condition, seconds=100):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


@dataclass
class Run:
    """``features``, ``detect`` or ``track``, on one input and one output."""

    command: list
    inputs: Path
    output: Path

    @property
    def store(self):
        return self.output / "detections.zarr" if self.command[0] != "features" else self.output

    def arguments(self, *options):
        return [*self.command, self.inputs, "-o", self.output, "--block", "4", *options]

    def start(self, *options, **settings):
        command = [sys.executable, "-m", "ardask", *map(str, self.arguments(*options))]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **settings)

    def blocks_done(self):
        """Of the first stage."""
        chunks = (read_intact(path) for path in self.store.glob("ledger/entries/c.*"))
        states = (np.frombuffer(blosc.decompress(one), ENTRY)["state"] for one in chunks if one)
        return sum(State.DONE in one for one in states)

    def reads_as_finished(self):
        if self.command[0] != "features":
            return (self.output / "steps.csv").exists()
        return bool(read_attributes(self.output).get("complete"))

    def assert_equals(self, clean):
        assert self.reads_as_finished()
        xr.testing.assert_equal(xr.open_zarr(self.store).compute(), xr.open_zarr(clean.store).compute())
        for table in clean.output.glob("*.csv"):
            pd.testing.assert_frame_equal(pd.read_csv(self.output / table.name), pd.read_csv(table))
        for mask in clean.output.glob("*.nc*"):
            xr.testing.assert_equal(xr.load_dataset(self.output / mask.name), xr.load_dataset(mask))
        assert {path.name for path in self.output.glob("[!.]*")} == {path.name for path in clean.output.glob("[!.]*")}


def finish(process):
    out, error = process.communicate(timeout=100)
    assert "Traceback" not in error, error
    return process.returncode, out + error
