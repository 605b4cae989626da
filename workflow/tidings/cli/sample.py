from pathlib import Path
from typing import Annotated

import typer

from tidings.cli.output import Answer, number, tabulate
from tidings.files import require_new


def sample(
    settings: Annotated[Path, typer.Argument(metavar="RUN.yaml", help="The run's settings.")],
    out: Annotated[Path, typer.Option(metavar="RESULT.hdf5", help="The Bilby result file to write.")],
) -> Answer:
    """Sample the posterior of an injection or of real strain."""
    from tidings.settings import read_run

    run = read_run(settings)
    require_new([out], [settings])
    from tidings.inference.run import sample as sample_run  # slow to load, so the settings are checked first

    summary = sample_run(run, out)
    if "eccentricity" in summary["parameters"] and run.has_compiled_likelihood:
        from tidings.evidence.exact import exact_estimator
        from tidings.evidence.posterior import read_event

        value, error = exact_estimator(read_event(out), run.seed).eccentric_over_circular()
        summary |= {"ln_bayes_factor_eccentric": value, "ln_bayes_factor_eccentric_error": error}
    rows = [[name, *(number(v, ".7g") for v in values.values())] for name, values in summary["parameters"].items()]
    notes = [
        f"{summary['effective_samples']} effective samples in {summary['seconds']:.1f} s, written to {out}",
        "Checks passed: " + ", ".join(f"{name} {value:.4g}" for name, value in summary["checks"].items()),
    ]
    notes.append(f"Calibration was {'' if summary['conventions']['calibration_marginalized'] else 'not '}marginalized.")
    if summary["ln_bayes_factor"] is not None:
        notes.append(f"ln B against noise: {summary['ln_bayes_factor']:.2f} ± {summary['ln_bayes_factor_error']:.2f}")
    if "ln_bayes_factor_eccentric" in summary:
        figure = f"> {value:.2f}" if error is None else f"{value:.2f} ± {error:.2f}"
        notes.append(f"ln B, eccentric against circular: {figure}")
    return Answer(summary, [tabulate(["parameter", "5 %", "median", "95 %"], rows), *notes])
