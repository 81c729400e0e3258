"""The resumable block runner: an archive in, a Zarr store out."""

from ardask.blocks.job import Block, Job, Output
from ardask.blocks.runner import Summary, run_job

__all__ = ["Block", "Job", "Output", "Summary", "run_job"]
