# The files that each step of the workflow writes in its folder. Those with a caption appear in the report.
eccentricity_fisher.errors:
  table-01-fisher-errors.csv: >-
    Fisher errors, and correlations with δΛ̃, for the (2, 1) M☉ source at SNR 34: with no prior on δΛ̃, with a Gaussian
    prior of standard deviation 500, and with δΛ̃ fixed.
  reference-frequency.csv: >-
    The FCV bias at e0 = 0.016. The paper's text defines e0 at 10 Hz, but its numbers follow only if e0 is defined at
    20 Hz. The bias scales as that frequency to the power 19/9. This study therefore uses 20 Hz.
  figure-03-tidal-priors.png: The priors on Λ̃ and δΛ̃ that follow from flat component masses and flat Λ1 and Λ2.
  figure-05-prior-and-errors.png: How a Gaussian prior of width P on δΛ̃ shrinks the other errors, at any SNR.
  figure-06-prior-and-correlations.png: How the same prior removes the correlations with δΛ̃.
  figure-17-beyond-the-boundary.png: >-
    Fisher contours about the FCV peak (+), which lies past η = 1/4. A star marks the best point within the boundary.
    It moves less in chirp mass than the peak does, and falls in Λ̃.
  figure-18-true-tides.png: The error and the bias of Λ̃ against the true tides, at e0 = 0.02 and SNR 34. The star is APR4_EPP.
  agreement/fisher.csv:
eccentricity_fisher.population:
  figure-12-population-bias.png: FCV biases over errors at SNR 34, for the sources whose recovered η stays within 1/4.
  figure-13-population-masses.png: The same sources' biases in the two masses and their sum.
  nonlinear-population.png: >-
    Not in the paper: the bias at the true peak of the overlap, for all sources. Those that FCV must discard are held
    at η = 1/4, and their Λ̃ is biased low.
  population.csv:
  agreement/population.csv:
eccentricity_runs.circular:
  figure-01-posteriors.png: Posteriors of the circular source at four SNRs, with 39, 86 and 99 % contours. Lines mark the truth.
  figure-02-delta-lambda.png: δΛ̃ is poorly measured at every SNR.
  figure-04-fisher-against-bayesian.png: Fisher Gaussians and 68 % ellipses beside the posteriors, each centred on its median.
  figure-16-all-parameters.png: >-
    The same source at SNR 34 with all 11 parameters free; the phase is marginalized. The inset compares it with
    the run in which sky, distance and orientation are fixed.
  agreement/circular.csv:
eccentricity_runs.examples:
  figure-07-biased-posteriors.png: Circular recovery of eccentric signals at SNR 114. The vertical line is the truth.
  figure-08-biased-regions.png: The 99 % regions of the same posteriors, each centred on its median.
  figure-10-two-peaks.png: Near e0 = 0.025 the posterior has two peaks, and its best point (star) jumps between them.
  figure-11-at-the-boundary.png: At and past the critical eccentricity, η is held at 1/4 and Λ̃ falls again.
  figure-14-alike-signals.png: Two different eccentric sources (lines), both recovered as a circular (2, 1) M☉ one with Λ̃ near 240.
  figure-15-wrong-eos.png: An APR4_EPP source with e0 = 0.0152 (solid lines) is recovered with the Λ̃ of MPA1 (dashed).
  agreement/examples.csv:
eccentricity_runs.scan:
  table-02-biases.csv: Biases over the errors of Table 1. As in the paper, the runs have SNR 114 and the errors SNR 34.
  figure-09-bias-against-eccentricity.png: >-
    The bias against e0, over the errors of Table 1. The nonlinear bias follows the sampled runs' polished best points
    through both jumps and past the critical eccentricity, where η reaches 1/4 (grey lines).
  scan.csv:
  agreement/scan.csv:
eos_comparison.comparison:
  table-01-narrow-prior.csv: >-
    Bayes factors under the narrow prior: from one dynesty run for each model (nest), the paper's KDE (approx), and
    Tidings' default method. The published columns are for the real GW170817, from 23 Hz.
  table-02-broad-prior.csv: The same under the broad prior.
  table-03-stacked.csv: >-
    The first event (GW170817 or its twin), the second (GW190425 or its twin) and their stack, by the paper's method;
    and the stack by the default method. The published columns are for the real events.
  figure-01-bayes-factors.png: The Bayes factors of Tables 1 (top) and 2 (bottom). A triangle marks a 95 % limit.
  figure-02-deviation.png: >-
    How far the estimates from samples lie from the default method, which is exact evidence for our own runs. The
    paper measures against nested runs, whose noise is larger than these deviations.
  figure-03-posteriors.png: Samples and their smoothed density under both priors, with the curves of six models. A kink is a maximum mass.
  figure-05-stacked.png: Both events and their stack, by the paper's method.
  figure-06-change.png: What the second event changes. A bubble's area grows with the joint Bayes factor.
  agreement/comparison.csv:
eos_comparison.injections:
  figure-04-injections.png: >-
    Five (1.4, 1.4) M☉ APR4_EPP sources in Gaussian noise, and their stack, for models above 0.001. The paper names no
    detectors; ours are H1 and L1 with Bilby's aLIGO_mid curve, and Virgo with AdV.
  injections.csv:
  agreement/injections.csv:
eos_calibration.calibration:
  calibration.csv: >-
    The appendix's calibration: errors against a known density, over each method's own σ. The paper's method is shown
    without its factor of 2.
  calibration.png: The distributions behind the calibration table.
  agreement/calibration.csv:
eccentric_eos.populations:
  table-01-populations.csv: >-
    For each population, the events after which half the realizations find or wrongly exclude the true model by the
    decisive factor (blank if never), and the shares of realizations after the last event.
  figure-01-verdicts.png: The same shares against the number of events.
eccentric_eos.check:
  table-02-fast-against-exact.csv:
  figure-02-fast-against-exact.png: >-
    The fast evidence against exact evidence from MCMC runs, on the same signals and noise. A run refuses a signal that
    circular templates match poorly; the table then has a note in place of numbers.
eccentric_eos.cure:
  table-03-cure.csv: One eccentric source, recovered as circular and with e0 sampled. Intervals are 90 %.
  table-04-cure-bayes-factors.csv:
  figure-03-cure-ranking.png: With e0 sampled, the true model comes back among the best.
  figure-04-cure-posterior.png: The posterior with e0 sampled, by both samplers. Lines mark the truth.
waveforms.against_eccentricity:
  table-05-waveforms.csv: >-
    One signal, with its own waveform's templates (first row) and with others: the bias of Λ̃ when it is circular; the
    eccentricity below which that is larger than the bias from ignoring the eccentricity; and the eccentricity at which
    a wrong model wins.
  figure-05-waveforms.png: The bias of Λ̃ from an ignored eccentricity, and from each other waveform. A dot marks where they are equal.
waveforms.side_by_side:
  waveforms.csv: GW170817's Λ̃ (median and 90 % interval) and its best model, under each waveform.
  waveforms.png: Its posterior of Λ̃ and its ranking of models, under each waveform.
  waveform-bayes-factors.csv:
forecast.source:
  against-eccentricity.png: Each model's ln Bayes factor over the true one, for one source in zero noise.
  against-eccentricity.csv:
  critical-eccentricity.csv: The lowest eccentricity at which a wrong model wins by the decisive factor.
forecast.maps:
  maps.png: The critical eccentricity. A blank cell has none up to the highest eccentricity tried.
  maps.csv:
forecast.population:
  against-events.png: The joint ln Bayes factor of each model, with medians and 90 % bands over realizations of sources and noise.
  against-events.csv:
  verdicts.csv:
rankings.ranking:
  bayes-factors.png: Bayes factors by the default method. A triangle marks a 95 % limit.
  bayes-factors.csv:
rankings.bias_of_run:
  bias.csv: The Fisher errors and the predicted bias.
inference.constraints:
  bands.png: The 90 % bands of the prior and the posterior.
  by-observation.png: 90 % intervals under the prior, each observation alone, and all together (shaded).
  corner.png: The posterior, with 39, 86 and 99 % contours; or each member's weight, where few survive.
  bands.csv:
  by-observation.csv:
  samples.csv:
  summary.json:
events.eccentricity:
  eccentricity.csv: The 90 % limit on GW170817's eccentricity, and the Bayes factor for an eccentric over a circular orbit.
  eccentricity.png: GW170817's eccentricity, and its ranking of models with the eccentricity fixed at zero and free.
  eccentric-bayes-factors.csv:
  agreement/eccentricity.csv:
events.radii:
  agreement/radii.csv:
