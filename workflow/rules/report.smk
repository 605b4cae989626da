"""The table of agreement, and the report."""

SECTIONS = {"eccentricity-bias": BIAS_FILES, "eos-comparison": EOS_FILES, "eccentric-eos": JOINED_FILES, "events": EVENT_FILES}
STUDY_PARTS = [path for path in BIAS_FILES + EOS_FILES if "/agreement/" in path]
EVENT_PARTS = [path for path in EVENT_FILES if "/agreement/" in path]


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
        **needs(megabytes=1000, minutes=5),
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
        **needs(megabytes=1000, minutes=5),
    conda:
        ENVIRONMENT
    shell:
        STEP
