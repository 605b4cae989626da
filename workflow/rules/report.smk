"""The table of agreement, and the report."""

SECTIONS = {"eccentricity-bias": BIAS_FILES, "eos-comparison": EOS_FILES, "eccentric-eos": JOINED_FILES, "events": EVENT_FILES}
STUDY_PARTS = [path for path in BIAS_FILES + EOS_FILES if "/agreement/" in path]
EVENT_PARTS = [path for path in EVENT_FILES if "/agreement/" in path]


def needed_parts(wildcards):
    """`events` must not set off the studies, nor `all` a download. So only the parts of the targets asked for."""
    targets = set(map(str, workflow.dag_settings.targets))
    return EVENT_PARTS * ("events" in targets) + STUDY_PARTS * ("events" not in targets or "all" in targets)


def present_parts(wildcards):
    return [path for path in STUDY_PARTS + EVENT_PARTS if path in needed_parts(wildcards) or Path(path).is_file()]


localrules:
    agreement,
    report_page,


rule agreement:
    """Each published number beside ours."""
    input:
        needed_parts,
    output:
        report("results/agreement.csv", category="agreement"),
    params:
        step=step("report.agreement", parts=present_parts, out="results/agreement.csv"),
    log:
        "logs/agreement.log",
    resources:
        mem_mb=growing(1000),
        runtime=growing(5),
    conda:
        ENVIRONMENT
    shell:
        STEP


rule report_page:
    """One page that holds every table and figure."""
    input:
        BIAS_FILES + EOS_FILES + JOINED_FILES,
        "results/agreement.csv",
    output:
        "results/report.html",
    params:
        step=step("report.page", sections=SECTIONS, agreement="results/agreement.csv", out="results/report.html"),
    log:
        "logs/report.log",
    resources:
        mem_mb=growing(1000),
        runtime=growing(5),
    conda:
        ENVIRONMENT
    shell:
        STEP
