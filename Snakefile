"""Tidings: from binary neutron star gravitational waves to a ranking of equations of state.

Targets: all (the default), quick, own, events and validate. docs/workflow.md says what each writes.
"""

from tidings.files import BUNDLE


configfile: f"{workflow.basedir}/config/config.yaml"


# The rules come from the installed package, so this file serves any project folder.
include: BUNDLE / "workflow/rules/targets.smk"


rule all:
    """The three studies on simulated signals, the report, and your own analyses."""
    default_target: True
    input:
        rules.report_page.output,
        rules.report_page.input,
        rules.own.input,
