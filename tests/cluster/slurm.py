"""Debian's Slurm with two nodes on this machine, in a network of its own."""

import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from servers import Server, kill

from sweeps import Casa, wait_for

NODES = {"n1": "127.0.0.1", "n2": "127.0.0.2"}
CPUS = 3
# Slurm wants a device file for each GPU, and takes any.
GPUS = {"n1": "/dev/null", "n2": "/dev/zero"}


class Slurm(Server):
    """A job in the partition `urgent` preempts those in `main`, and Slurm does not requeue them."""

    def start(self):
        may_switch_users = os.geteuid() == 0 and "allow" in Path("/proc/self/setgroups").read_text()
        if not may_switch_users or subprocess.call(["unshare", "--net", "true"]):
            pytest.skip("Slurm's daemons need root, and a network namespace")
        if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged", "ip"))):
            pytest.fail("Slurm is not installed: run .ci/install-servers")
        self._own_network()
        self.env = {"SLURM_CONF": str(self._configure())}
        munge = {name: self.folder / f"munge.{name}" for name in ("key", "socket", "pid", "seed")}
        munge["key"].touch(0o600)
        munge["key"].write_bytes(secrets.token_bytes(128))
        files = [f"--{name}-file={munge[name]}" for name in ("key", "pid", "seed")]
        self._daemon("munged", "--foreground", "--force", f"--socket={munge['socket']}", *files)
        self.until(munge["socket"].exists)
        self._daemon("slurmctld", "-D")
        for node in NODES:
            self._daemon("slurmd", "-D", "-N", node)
        self.until(self._idle)

    def _own_network(self):
        """Slurm listens on every address. It also resolves no name while it has only 127.0.0.1."""
        commands = f"ip link set lo up && ip address add {NODES['n2']}/8 dev lo && touch network"
        holder = self.spawn(["unshare", "--net", "sh", "-c", f"{commands} && exec sleep infinity"])
        self.until((self.folder / "network").exists)
        self.prefix = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]

    def _configure(self):
        host, folder = socket.gethostname().partition(".")[0], self.folder
        folder.chmod(0o755)
        settings = {
            "ClusterName": "casa-tests",
            "SlurmctldHost": f"{host}({NODES['n1']})",
            "SlurmUser": "root",
            "AuthInfo": f"socket={folder}/munge.socket",
            "StateSaveLocation": folder / "state",
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdSpoolDir": folder / "spool-%n",
            "SlurmdPidFile": folder / "slurmd-%n.pid",
            "SlurmdParameters": "config_overrides",  # The nodes claim more than the machine has.
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
            "GresTypes": "gpu",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "CANCEL",
            "ReturnToService": 2,
            # Generous, for a slow machine.
            "KillWait": 120,
            "MessageTimeout": 60,
        }
        lines = [f"{name}={value}" for name, value in settings.items()]
        for port, (node, address) in enumerate(NODES.items(), 7001):
            place = f"NodeHostname={host} NodeAddr={address} Port={port}"
            lines.append(f"NodeName={node} {place} CPUs={CPUS} RealMemory=12000 Gres=gpu:1")
        lines.append("PartitionName=main Nodes=ALL Default=YES PriorityTier=1")
        lines.append("PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF")
        (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
        devices = (f"NodeName={node} Name=gpu File={file}\n" for node, file in GPUS.items())
        (folder / "gres.conf").write_text("".join(devices))
        return folder / "slurm.conf"

    def _daemon(self, *command):
        return self.spawn([*self.prefix, *command], self.env)

    def _idle(self):
        states = self.run("sinfo", "--noheader", "--partition=main", "--format=%D %T", check=False)
        return states == f"{len(NODES)} idle"

    def run(self, *command, check=True):
        done = subprocess.run(
            [*self.prefix, *map(str, command)],
            env=os.environ | self.env | {"CASA_TEST_SERVER": self.mark},
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def casa(self, *arguments, status=0, env=()):
        """On the login node. A job outlives the command, so it is not waited for."""
        marks = {"CASA_TEST_SERVER": self.mark, "CASA_TEST_MARK": None}
        with Casa(*arguments, env=self.env | marks | dict(env), prefix=self.prefix) as command:
            return command.finish(status)

    def state(self, job):
        return self.run("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}")

    def restart(self, job):
        """Wait until a job is back in the queue, and spare it Slurm's two minutes there."""
        assert wait_for(lambda: {self.state(job)} - {"RUNNING", "COMPLETING"}, pause=0.5) == {
            "PENDING"
        }
        self.run("scontrol", "update", f"JobId={job}", "StartTime=now+2")

    def of_job(self, job, node=None):
        """A job's processes, on all nodes or on one."""
        return [
            process
            for process in self.processes()
            if process.info["environ"].get("SLURM_JOB_ID") == str(job)
            and node in (None, process.info["environ"].get("SLURMD_NODENAME"))
        ]

    def reboot(self, job, node):
        """As after a power cut: Slurm takes the node for down, and nothing on it is warned."""
        self.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")
        kill(self.of_job(job, node))
        wait_for(lambda: self.state(job) != "RUNNING" and not self.of_job(job), pause=0.5)
        # It may have come back by itself.
        self.run("scontrol", "update", f"NodeName={node}", "State=RESUME", check=False)

    def reset(self):
        self.run("scancel", "--me")
        self.run("scontrol", "update", "NodeName=n1,n2", "State=RESUME", check=False)
        wait_for(self._idle, pause=0.5)
