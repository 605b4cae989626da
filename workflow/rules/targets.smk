"""The table of contents: a file of rules for each stage, and the targets."""


include: "common.smk"
include: "resources.smk"
include: "posteriors.smk"
include: "evidence.smk"
include: "eccentricity-bias.smk"
include: "eos-comparison.smk"
include: "eccentric-eos.smk"
include: "events.smk"
include: "validation.smk"
include: "report.smk"


rule own:
    """The runs, rankings and inferences that you added to the config."""
    input:
        posteriors(SETTINGS.own("runs")),
        [f"results/rankings/{name}/bayes-factors.csv" for name in SETTINGS.own("rankings")],
        [f"results/inferences/{name}/summary.json" for name in SETTINGS.own("inferences")],


rule quick:
    """One injection through posterior, ranking and bias."""
    input:
        posterior_path("quick"),
        written_under("results/quick"),


rule eccentricity_bias:
    """The eccentricity paper alone."""
    input:
        BIAS_FILES,


rule eos_comparison:
    """The EOS paper alone, on simulated twins."""
    input:
        EOS_FILES,


rule eccentric_eos:
    """The two papers joined."""
    input:
        JOINED_FILES,


rule events:
    """The real events."""
    input:
        EVENT_FILES,
        "results/agreement.csv",


rule validate:
    """The P-P test of both samplers."""
    input:
        "results/validation/p-values.csv",
