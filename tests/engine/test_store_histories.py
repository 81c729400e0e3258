"""Whatever happens to a store, it equals one clean run on the steps that it was ever given."""

import random
import re
import shutil
from itertools import product

import pytest
from archives import save
from jobs import GLOBAL_JOBS, JOBS, contents

from ardask import ArdaskError

FILES, STEPS_A_FILE = 6, 3


class History:
    def __init__(self, job, folder, rng):
        self.job, self.folder, self.rng, self.data = job, folder, rng, job.data.assign_attrs(source_id="SIM")
        self.inputs, self.output = folder / "in", folder / "out"
        self.present, self.given = set(), set()
        self.block = rng.choice([2, 5, 64])

    def steps_of(self, files):
        return {step for file in files for step in range(file * STEPS_A_FILE, (file + 1) * STEPS_A_FILE)}

    def download(self, files):
        for file in files:
            save(self.data.isel(time=sorted(self.steps_of([file]))), self.inputs / f"SIM_{file}.nc")
        self.present |= set(files)

    def run(self, first=0, last=FILES * STEPS_A_FILE - 1):
        times = self.data.time.values
        summary = self.job(self.inputs, self.output, block=self.block, start=times[first], end=times[last])
        self.given |= {step for step in self.steps_of(self.present) if first <= step <= last}
        return summary

    def add(self):
        self.download(self.rng.sample(range(FILES), self.rng.choice([1, 2])))
        self.run()

    def delete_and_add(self):
        shutil.rmtree(self.inputs)
        self.present.clear()
        self.add()

    def rerun_narrower(self):
        first, last = sorted(self.rng.choices(sorted(self.steps_of(self.present)), k=2))
        assert self.run(first, last).computed == 0

    def damage(self):
        path = self.rng.choice(sorted(one for one in self.output.rglob("[!.]*") if one.is_file()))
        path.unlink() if self.rng.random() < 0.5 else path.write_bytes(path.read_bytes()[:-7])
        try:
            self.run()
        except ArdaskError as error:
            said = str(error)
        else:
            return
        assert re.search("finished (steps are|step is) damaged in the store", said)
        assert self.given - self.steps_of(self.present)
        self.download({step // STEPS_A_FILE for step in self.given})
        self.run()

    def offer_another_dataset(self):
        step, before = self.rng.choice(sorted(self.given)), contents(self.output)
        other = (
            self.data.isel(time=[step]).roll(lon=4)
            if self.rng.random() < 0.5
            else self.data.assign_attrs(source_id="another")
        )
        with pytest.raises(ArdaskError, match="holds another dataset"):
            self.job(save(other, self.folder / "other.nc"), self.output)
        assert contents(self.output) == before

    def assert_clean(self):
        clean = self.folder / "clean"
        shutil.rmtree(clean, ignore_errors=True)
        self.job(save(self.data.isel(time=sorted(self.given)), clean / "SIM.nc"), clean / "out")
        self.job.assert_same(self.output, clean / "out")


@pytest.mark.parametrize(
    ("job", "seed"),
    [*product(JOBS, range(3)), *product(GLOBAL_JOBS, (3, 4))],
    ids=lambda one: getattr(one, "name", one),
)
def test_any_history_equals_a_clean_run(job, seed, tmp_path, request):
    if seed not in (0, 3):  # One history of each job draws its reports.
        request.getfixturevalue("no_reports")
    history = History(job, tmp_path, rng := random.Random(seed))
    history.add()
    moves = [history.delete_and_add, history.damage] * 2 + [history.add, history.rerun_narrower]
    for number, move in enumerate(rng.sample([*moves, history.offer_another_dataset], 7)):
        move()
        if number % 3 == 0:
            history.assert_clean()
