# The published numbers that results/agreement.csv sets beside ours.
#
#   quantity   the row's name. {0}, {1}, ... are the keys that lead to a number, and a step fills in any {word}
#   value      a number, or mappings of them at any depth
#   table      in place of a value: a CSV file in this folder, with the `columns` to take from it
#   relative   the tolerance is relative × |published| + absolute. With neither, the two are shown and not judged
#   absolute
#   reason     why the tolerance is what it is, or why there is none
#   note       goes into each row; `notes` gives one to single keys

# ---- The eccentricity paper: Cho 2022

fisher-errors: # at SNR 34, for each treatment of δΛ̃. Correlations are with δΛ̃
  quantity: "Table 1, {0}: {1}"
  value:
    no prior:
      sigma_chirp_mass_over_chirp_mass: 4.521e-5
      sigma_symmetric_mass_ratio: 1.739e-3
      sigma_lambda_tilde: 990.1
      sigma_delta_lambda_tilde: 19780
      correlation_chirp_mass: 0.7271
      correlation_symmetric_mass_ratio: 0.8607
      correlation_lambda_tilde: 0.9965
    prior:
      sigma_chirp_mass_over_chirp_mass: 3.105e-5
      sigma_symmetric_mass_ratio: 0.886e-3
      sigma_lambda_tilde: 87.0
      sigma_delta_lambda_tilde: 499.8
      correlation_chirp_mass: 0.0268
      correlation_symmetric_mass_ratio: 0.0426
      correlation_lambda_tilde: 0.2865
    fixed:
      sigma_chirp_mass_over_chirp_mass: 3.104e-5
      sigma_symmetric_mass_ratio: 0.886e-3
      sigma_lambda_tilde: 83.4
  relative: 0.06
  reason: &fisher >-
    Our Fisher errors match an independent code's to 1 %, but the paper's only to 5 %, for a cause that its text does
    not reveal. The tolerance is the sum of the two.

prior-effect:
  quantity: "Figure 5: σ({0}) with over without a prior as wide as the error"
  value: {lambda_tilde: 0.70, chirp_mass: 0.85}
  relative: 0.06
  reason: *fisher

appendix-error:
  quantity: "Appendix C, {0}: σ(Λ̃)"
  value: {APR4_EPP: 86.9, MPA1: 88.4}
  relative: 0.06
  reason: *fisher

appendix-bias:
  quantity: "Appendix C, {0}: ΔΛ̃"
  value: {APR4_EPP: 544.9, MPA1: 569.1}
  relative: 0.1
  reason: &bias >-
    The paper's own Bayesian and FCV biases differ by up to 8 % (Table 2). Defining e0 at the wrong frequency, the
    fault to catch, changes a bias fourfold.
  note: the text says e0 = 0.02, but this is Table 2's value for 0.024, which is what we compare

biases: # each over the error with the prior in Table 1
  quantity: "Table 2, e0 = {0:g}, {1}: Δ/σ of {2}"
  value:
    0.008:
      bayesian: {chirp_mass: 2.841, symmetric_mass_ratio: 1.443, lambda_tilde: 0.685}
      fcv: {chirp_mass: 2.955, symmetric_mass_ratio: 1.542, lambda_tilde: 0.696}
    0.016:
      bayesian: {chirp_mass: 11.42, symmetric_mass_ratio: 5.902, lambda_tilde: 2.634}
      fcv: {chirp_mass: 11.82, symmetric_mass_ratio: 6.170, lambda_tilde: 2.784}
    0.024:
      bayesian: {chirp_mass: 24.71, symmetric_mass_ratio: 12.84, lambda_tilde: 6.531}
      fcv: {chirp_mass: 26.60, symmetric_mass_ratio: 13.88, lambda_tilde: 6.264}
  relative: 0.1
  reason: *bias

landmarks:
  quantity: "Figure 9: e0 of the {0}"
  value: {first jump: 0.025, second jump: 0.032, critical eccentricity: 0.038}
  absolute: 0.001
  reason: One unit of the last digit published.
  note: from the nonlinear bias

sources-kept:
  quantity: "Section III.4: per cent of sources with η ≤ 1/4"
  value: 45.82
  absolute: 4.18
  reason: >-
    It reaches to 50 %. The share follows the bias of η, which matches the paper's to some per cent only; with e0
    defined at 10 Hz it would be 70 %.

total-mass-slope:
  quantity: "Figure 13: ΔMt / e0² (M☉)"
  value: -160
  relative: 0.08
  reason: The slope is published to two digits (3 %), and rests on biases in the masses that match to about 5 %.

largest-mass-shifts:
  quantity: "Figure 13: the largest Δ{0} (M☉)"
  value: {m1: -0.4, m2: 0.3}
  relative: 0.25
  reason: Each is the extreme of a random sample, published to one digit.
  note: published to one digit

true-tides:
  quantity: "Figure 1: true {0}"
  value: {lambda_tilde: 237, delta_lambda_tilde: 101}
  relative: 0.01
  reason: They follow from the model's Λ(m) alone. They are published as whole numbers, and solvers differ by up to 0.5 %.

effective-distance:
  quantity: "Section III.2: effective distance at SNR 34 (Mpc)"
  value: 100
  relative: 0.06
  reason: It rests on the same integrals over the noise curve as Table 1, and has that table's tolerance.

wrong-eos-masses:
  quantity: "Figure 15: recovered {0}"
  value: {mass_1: 1.93, mass_2: 1.03}
  relative: 0.01
  reason: &masses One unit of the second decimal, for a mass of 1 M☉.

wrong-eos-tides:
  quantity: "Figure 15: recovered {0}"
  value: {lambda_tilde: 440}
  relative: 0.1
  reason: &tides Much of the recovered Λ̃ is bias, so it has the tolerance of Table 2.

alike-masses:
  quantity: "Figure 14, e0 = {e0:g}: recovered {0}"
  value: {mass_1: 2, mass_2: 1}
  relative: 0.01
  reason: *masses

alike-tides:
  quantity: "Figure 14, e0 = {e0:g}: recovered {0}"
  value: {lambda_tilde: 240}
  relative: 0.1
  reason: *tides

alike-total-mass:
  quantity: "Figure 14, e0 = {0:g}: |ΔMt| (M☉)"
  value: {0.008: 0.010, 0.016: 0.041}
  relative: 0.1
  reason: *bias
  notes: {0.016: the text's 0.41 is a misprint}

# ---- The EOS paper: Ghosh et al. 2021. Its Bayes factors are over SLY

approximate-factors:
  quantity: "Table {number}, approximate: {1}"
  table: eos-comparison
  columns: [narrow_approx, broad_approx]
  relative: 0.1
  absolute: 0.0005
  reason: &kde >-
    The paper's estimator on other samples of the same event differs by some per cent, and most for the models in the
    tails. The absolute part is the rounding to three decimals.

nested-factors:
  quantity: "Table {number}, nested: {1}"
  table: eos-comparison
  columns: [narrow_nest, broad_nest]
  reason: Each is the ratio of two nested runs, whose noise alone would fill the tolerance of the approximate ones.
  note: published from separate nested runs, with 10 % of noise

median-deviation:
  quantity: "Figure 2, {0}: median deviation (%)"
  value: {narrow: 10, broad: 11}
  reason: The two are measured against different references.
  note: ours is against exact evidence; the paper's includes the noise of its nested runs

second-event-factors:
  quantity: "Table 3, GW190425: {1}"
  table: eos-comparison
  columns: [gw190425]
  relative: 0.1
  absolute: 0.0005
  reason: *kde

joint-factors:
  quantity: "Table 3, joint: {1}"
  table: eos-comparison
  columns: [joint]
  relative: 0.1
  absolute: 0.0005
  reason: *kde

maximum-masses:
  quantity: "Table 1, maximum mass: {1}"
  table: eos-comparison
  columns: [max_mass]
  absolute: 0.002
  reason: Both come from LALSimulation's models. This allows for the rounding to three decimals, and for another version of it.

injection-factors:
  quantity: "Section V.2, {0}: {1}"
  value:
    APR4_EPP: {40 Mpc: 1.24, 70 Mpc: 1.09, 100 Mpc: 1.07, 130 Mpc: 1.05, 160 Mpc: 1.05, joint: 1.6}
    SK272: {40 Mpc: 0.05, 70 Mpc: 0.36, 100 Mpc: 0.58, 130 Mpc: 0.69, 160 Mpc: 0.78, joint: 0.00569}
  reason: Our injections have other SNRs and other noise.
  note: the paper names no detectors or noise, so only the trend compares

error-interval:
  quantity: "Appendix: the 1σ interval of |C|"
  value: 1.24
  reason: &density How well the errors hold depends on the density, and the paper's comes from other samples.
  note: &twin on the simulated twin's density, not the paper's

errors-within-2:
  quantity: "Appendix: per cent with |C| < 2"
  value: 89.3
  reason: *density
  note: *twin

# ---- The real events

eccentricity-limit:
  quantity: "GW170817: 90 % limit on e0 at 10 Hz (Lenon, Nitz and Brown 2020)"
  value: 0.024
  reason: The limit depends strongly on where the band starts, and ours starts higher.
  note: from {data}; the published limit used 20 Hz up, and a shorter band gives a weaker one

radii:
  quantity: "{event}: median {star} (km), spectral family (LIGO and Virgo 2018: 11.9 ± 1.4)"
  value: 11.9
  absolute: 0.5
  reason: >-
    About a third of the published 90 % half-width. They sampled the family against the strain, and we weigh it with a
    posterior made under another prior.
  note: our 90 % interval is {low:.1f} to {high:.1f} km
