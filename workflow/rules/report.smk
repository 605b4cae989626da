"""The table of agreement, and the report.

Both take in what other targets have left, without asking for it. So those files are passed as text, not as Paths.
"""

AGREEMENT = "results/agreement.csv"
STUDIES = {"eccentricity-bias": BIAS_FILES, "eos-comparison": EOS_FILES, "eccentric-eos": JOINED_FILES}
STUDY_FILES = [path for files in STUDIES.values() for path in files]


def is_current(path):
    """Whether the file is there, and this release made it."""
    return Path(path).is_file() and Path(path).stat().st_mtime >= RELEASE.stat().st_mtime


@step("report.agreement", out=report(AGREEMENT, category="agreement"), local=True)
def agreement():
    """Each published number beside ours."""
    # `events` must not set off the studies, nor `all` a download.
    targets = set(map(str, workflow.dag_settings.targets))
    needed = EVENT_FILES * ("events" in targets) + STUDY_FILES * ("events" not in targets or "all" in targets)
    parts = [path for path in STUDY_FILES + EVENT_FILES if Path(path).parent.name == "agreement"]
    return dict(parts=[Path(path) if path in needed else path for path in parts if path in needed or is_current(path)])


@step("report.page", out="results/report.html", reads=STUDY_FILES, log="report", local=True)
def report_page():
    """One page that holds every table and figure."""
    return dict(sections=STUDIES | {"events": EVENT_FILES}, agreement=Path(AGREEMENT))
