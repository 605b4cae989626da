import os
import shutil
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest
from conftest import snakemake

SLURM = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 State=UNKNOWN
PartitionName=main Nodes=localhost Default=YES State=UP
"""
# Stands in for the scheduler, which is not installed: it writes down what the plugin would submit.
RECORDING_SCHEDD = """
import os, sys
import snakemake_executor_plugin_htcondor as plugin
from snakemake.cli import main

class Schedd:
    def submit(self, description):
        with open(os.environ["DESCRIPTION"], "w") as file:
            file.write(str(description))
        os._exit(0)

start = plugin.Executor.__post_init__
plugin.Executor.__post_init__ = lambda self: (start(self), print("held for", self._held_timeout, flush=True))

plugin.htcondor.Schedd = Schedd
plugin.htcondor.Submit.issue_credentials = lambda self: None
main(sys.argv[1:])
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


@pytest.fixture
def slurm(tmp_path):
    """The environment of a one-node cluster on the loopback address."""
    pytest.importorskip("snakemake_executor_plugin_slurm")
    if not shutil.which("slurmctld") or os.geteuid():
        pytest.skip("needs Slurm's daemons, and root to start them")
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        ports = one.getsockname()[1], two.getsockname()[1]
    (folder := tmp_path / "slurm").mkdir()
    (folder / "slurm.conf").write_text(SLURM.format(folder=folder, ports=ports))
    # Snakemake's plugin clears SLURM_CONF within a job, where a real site has its file in /etc.
    (folder / "srun").write_text(f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n')
    (folder / "srun").chmod(0o755)
    environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": f"{folder}:{os.environ['PATH']}"}
    daemons = [
        subprocess.Popen(command, env=environment)
        for command in (["slurmctld", "-D"], ["slurmd", "-D", "-N", "localhost"])
    ]
    try:
        wait_for(lambda: "idle" in subprocess.run("sinfo", env=environment, capture_output=True, text=True).stdout, 30)
        yield environment
    finally:
        subprocess.run(["scancel", "--partition", "main"], env=environment)
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


def test_slurm_gives_the_local_numbers_and_resumes_a_cancelled_sampler(project, slurm, tmp_path):
    # Enough live points that the sampler is still running after its first report of progress.
    settings = "eos: [SLY, MPA1]\nruns: {quick: {sampler: dynesty, live_points: 5000}}\n"
    (project / "config/config.yaml").write_text(settings)
    local, cluster = project, shutil.copytree(project, tmp_path / "cluster")
    log = cluster / "logs/posteriors/quick.log"
    site = ["--slurm-no-account", "--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "2"]
    command = [sys.executable, "-m", "snakemake", "quick", "--profile", "profiles/slurm", *site]
    command += ["--seconds-between-status-checks", "2", "--latency-wait", "3"]
    with (
        (tmp_path / "output").open("w") as output,
        subprocess.Popen(command, cwd=cluster, env=slurm, stderr=output) as workflow,
    ):
        try:
            wait_for(lambda: (log.exists() and "dynesty:" in log.read_text()) or workflow.poll() is not None, 200)
            queue = subprocess.check_output(["squeue", "--noheader", "--format", "%i %k"], env=slurm, text=True)
            (job,) = [line.split()[0] for line in queue.splitlines() if "posterior" in line]
            subprocess.run(["scancel", job], env=slurm, check=True)
            snakemake(local, "--cores", 1, "quick")  # meanwhile, since the cluster's run is mostly waiting
            assert workflow.wait(400) == 0, (tmp_path / "output").read_text()[-4000:]
        finally:
            workflow.kill()
    assert "Resuming from chunk" in log.read_text()
    for name in ("bayes-factors.csv", "bias.csv"):
        pd.testing.assert_frame_equal(
            *(pd.read_csv(folder / "results/quick" / name) for folder in (local, cluster)), check_exact=True
        )


@pytest.mark.parametrize(
    ("target", "megabytes"), [("results/posteriors/quick.hdf5", 1150), ("results/evidence/own-x/SLY.npz", 1000)]
)
def test_htcondor_accepts_the_profiles_jobs(target, megabytes, project, tmp_path):
    pytest.importorskip("snakemake_executor_plugin_htcondor")
    if not shutil.which("condor_submit"):
        pytest.skip("needs condor_submit")
    (project / "event.dat").touch()
    (project / "config/config.yaml").write_text("posteriors: {x: {file: event.dat}}\nrankings: {x: [x]}\n")
    environment = os.environ | {
        "DESCRIPTION": str(tmp_path / "job.sub"),
        "CONDOR_CONFIG": "ONLY_ENV",
        "TIDINGS_DATA": "/public data",
        "TIDINGS_CACHE": "",
    }
    group = "ligo.dev.o4.cbc.pe.bilby"
    command = [sys.executable, "-c", RECORDING_SCHEDD, target, "--profile", "profiles/htcondor"]
    done = subprocess.run(
        command, cwd=project, env=environment | {"TIDINGS_ACCOUNTING_GROUP": group}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "held for 0" in done.stdout  # seconds, before a job that is held for its memory is retried
    dry_run = ["condor_submit", "-dry-run", "-", tmp_path / "job.sub"]
    lines = subprocess.check_output(dry_run, cwd=project, env=environment, text=True).splitlines()
    job = dict(line.split("=", 1) for line in lines if "=" in line)
    assert job["AcctGroup"] == f'"{group}"'
    assert (job["RequestCpus"], int(job["RequestMemory"]), int(job["RequestDisk"])) == ("1", megabytes, 500 * 1024)
    assert job["Environment"].strip('"') == "TIDINGS_DATA=/public' 'data"
    assert "getenv = false" in (tmp_path / "job.sub").read_text().lower()
