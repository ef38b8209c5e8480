"""The tuned numbers of the `spectrum` and `coherence` experts."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class SpectralSettings:
    """The numbers are grouped by the file that uses them."""

    # expert.py
    # The fit uses only the first series, since more data changes nothing.
    enough_steps: int = 8000  # Independent channels use so many steps, summed over the series.
    enough_cells: int = 2_800_000  # A joint fit uses so many cells.
    min_series: int = 40  # At least so many series are used, however long they are.
    # On little data one draw of the gaps is too noisy, so EM draws them in several copies of it.
    max_copies: int = 4
    cells_for_copies: int = 12_000
    min_em_rounds: int = 3
    pooled_em_rounds: int = 3  # The final coherence averages so many draws, to cancel their noise.
    first_scoring_steps: int = 10  # Steps of Fisher scoring from a smoothed periodogram,
    em_scoring_steps: int = 4  # and from the spectrum of the previous round.
    solver_steps: int = 50  # Smooth series with long gaps use them all.
    em_solver_steps: int = 20  # Fewer will do, since a round starts from the previous draw.

    # power_spectrum.py
    # Each period has a comb for each of these correlations between one cycle and the next.
    comb_correlations: tuple[float, ...] = (0.7, 0.95, 0.9995)
    # Penalties on the second differences of a log spectrum. A comb is seen at few frequencies.
    continuum_penalty: float = 50.0
    comb_penalty: float = 400.0
    min_power: float = 1e-7  # In float32, a wider range of power would spoil the solver.
    # The curvature is taken to be this times the sum of the gradient's two terms, plus damping.
    curvature_factor: float = 0.35
    scoring_damping: float = 0.02
    max_scoring_step: float = 2  # No step changes a log power by more.
    log_power_range: tuple[float, float] = (-40, 25)

    # coherence.py
    octave_decay: float = 0.35  # An octave's weight in the prior of the next one.
    prior_samples_per_channel: float = 3.0  # That prior counts as so many Fourier coefficients.
    short_range_octaves: int = 5  # The highest octaves tell which channels help in a gap.
    redundancy_discount: float = 0.5  # How far one more related channel makes up for a hidden one.

    # circulant.py
    min_cycles_for_guess: int = 3  # With fewer, the solver starts from a line alone.
    backfitting_rounds: int = 3  # The mean cycle and the line are fitted in turn so many times.

    # solvers.py
    tolerance: float = 1e-5  # A step that lowers x'Qx by less, for each hidden cell, is the last.
    # For the preconditioner, a long gap has this base length plus this factor times the mean one.
    long_gap_base: float = 6
    long_gap_factor: float = 1.5
    # Conjugate gradients are slow where readings are few. Within these limits, solve directly.
    direct_max_observed_share: float = 0.33
    direct_max_readings: int = 900
    direct_max_covariances: int = 2**22  # Channels squared, times lags.

    # adaptation.py
    adaptation_prior_samples: tuple[float, ...] = (6.0, 24.0)  # The values of nu to try.
    adaptation_octave_decay: float = 0.4  # The k in the formula of adaptation.py.
    adaptation_solver_steps: int = 24
    adaptation_min_series: int = 3
    adaptation_max_length: int = 512  # Over a longer series, its own coherence averages out.
    adaptation_max_channels: int = 200  # Each series inverts a matrix of this size per octave.
    # nu is chosen on about so many cells, with gaps cut into them.
    validation_cells: int = 40_000
    validation_min_windows: int = 8
    validation_hidden_share: float = 0.15
    validation_error_power: float = 1.5  # Between absolute and squared error: users care for both.


SETTINGS = SpectralSettings()
