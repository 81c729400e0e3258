# Copy to ~/.config/dask/jobqueue.yaml. --queue, --account and --walltime override what stands here.
jobqueue:
  slurm:
    cores: 8                  # a job; ardask starts one single-threaded worker on each
    memory: 16GB              # a job; allow 2 GB a core
    walltime: "01:00:00"      # short jobs start sooner, and one that runs out is replaced
    queue: null               # the partition
    account: null
    interface: null           # such as ib0, if the nodes reach the driver only on that network
    shared-temp-directory: ~/ # for the TLS keys; every node must see it
    log-directory: ardask-logs  # without one, the jobs' logs are deleted when the run ends
    job-script-prologue: []   # such as ["module load hdf5"]; the jobs use the driver's own Python
    job-extra-directives: []  # such as ["--qos=normal"]
