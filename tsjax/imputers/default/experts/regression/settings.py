"""The tuned numbers of the `regression` and `anomalies` experts."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class RegressionSettings:
    """The numbers are grouped by the file that uses them."""

    # expert.py
    related_channels: int = 8
    features: int = 256
    max_rows: int = 6000  # Each channel is fitted to a sample of at most so many rows.
    full_effort_channels: int = 12  # With more, rows and features are cut to save time.
    min_rows: int = 48
    # A lone channel has only the phases as inputs. With fewer rows, that fit only adds noise.
    min_rows_alone: int = 1000
    run_length: int = 8  # Rows are sampled in runs, since a difference needs the row before too.
    # The standard deviations given to a related channel's value, slope and recent rise.
    input_scales: tuple[float, float, float] = (1, 0.3, 0.3)

    # random_features.py
    residual_correlation: float = 0.85  # Assumed between one step's residual and the next one's.
    linear_weight: float = 3.0  # The linear terms are penalised less than the cosines.

    # band_gains.py
    bands: int = 5
    whitening_order: int = 3
    gain_prior_rows: float = 10.0  # The prior that the gains are 0 counts as so many rows.
    max_gain_cells: int = 30_000  # A channel's gains are fitted to so many. More change nothing.

    # anomalies.py
    anomaly_min_cycles: int = 10
    anomaly_max_channels: int = 24  # Its time grows with them, and a wide table is slow already.
    anomaly_features: int = 128  # Relations among anomalies are nearly linear.
    profile_level: int = 5  # The profile is a mean over 2^5 - 1 cycles on each side.
    scale_parts_per_cycle: int = 24  # The scale is smoothed over about one such part of a cycle.
    min_deviation: float = 0.15  # This share of the mean deviation is added at every phase.


SETTINGS = RegressionSettings()
