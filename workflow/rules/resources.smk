"""What a job asks of a cluster."""

import getpass
import os

DISK_MEGABYTES = 500  # a job writes to the shared file system, and needs little room of its own


def needs(megabytes=1000, minutes=5):
    """A rule's resources, each a number or a function of the wildcards. They double with each retry."""

    def growing(amount):
        return lambda wildcards, attempt: (amount(wildcards) if callable(amount) else amount) * 2 ** (attempt - 1)

    sizes = {"mem_mb": growing(megabytes), "disk_mb": growing(DISK_MEGABYTES)}
    return sizes | {"runtime": growing(minutes)} | for_htcondor(sizes)


def for_htcondor(sizes):
    """Its plugin reads only its own names. It misquotes `accounting_group` and `envvars`, so both are spelled out."""
    resources = {f"htcondor_request_{name}": size for name, size in sizes.items()}
    if group := os.environ.get("TIDINGS_ACCOUNTING_GROUP"):
        user = getpass.getuser()
        resources.update(classad_AcctGroup=group, classad_AcctGroupUser=user, classad_AccountingGroup=f"{group}.{user}")
    if names := [name for name in ("TIDINGS_DATA", "TIDINGS_CACHE") if os.environ.get(name)]:
        pairs = " ".join("{}='{}'".format(name, os.environ[name].replace("'", "''")) for name in names)
        resources["environment"] = '"{}"'.format(pairs.replace('"', '""'))
    return resources


def sampler_minutes(wildcards):
    """The compiled engine takes a minute or so, and the stock one up to a day."""
    return 15 if SETTINGS.all_runs[wildcards.name].engine == "compiled" else 1440


def sampler_megabytes(wildcards):
    """The libraries, 150 MB for each detector's data from 20 Hz, and room to read a frame file.

    A signal's length, and with it the data's size, grows as the lowest frequency to the power -8/3.
    """
    run = SETTINGS.all_runs[wildcards.name]
    has_frames = any((detector.strain or "").endswith(".gwf") for detector in run.detectors.values())
    grid = 150 * len(run.detectors) * (20 / run.minimum_frequency) ** (8 / 3)
    return int(1000 + grid + 2000 * has_frames)
