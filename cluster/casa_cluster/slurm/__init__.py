"""A Ray cluster inside a Slurm job.

On the login node, `request` writes the batch script, `snapshot` copies the code, and `commands`
talks to Slurm. In the job, `allocation` runs a command and requeues it, on the cluster that `nodes`
starts with one `node` process on each machine.
"""
