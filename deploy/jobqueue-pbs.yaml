# Copy to ~/.config/dask/jobqueue.yaml. --queue, --account and --walltime override what stands here.
# The job script from this file is tested, but has never been submitted to a real PBS: read it with --dry-run first.
jobqueue:
  pbs:
    cores: 8                  # a job; ardask starts one single-threaded worker on each
    memory: 16GB              # a job; allow 2 GB a core
    resource-spec: null       # PBS Pro's select line is made from those two; Torque needs nodes=1:ppn=8,mem=16gb
    walltime: "01:00:00"
    queue: null
    account: null
    interface: null           # such as ib0, if the nodes reach the driver only on that network
    shared-temp-directory: ~/ # for the TLS keys; every node must see it
    log-directory: ardask-logs
    job-script-prologue: []
