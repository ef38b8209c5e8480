"""The tuned numbers of the recurrence experts."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Matching:
    """How one of the two experts compares windows. Widths are shares of the window."""

    neighbours: int
    segments: int  # Each segment of the window looks for its own share of the neighbours.
    guess_weight: float  # A hidden cell's weight in the search, beside about 1 for a reading.
    level_invariance: float  # The share of a difference in level that is ignored.
    match_width: float  # A neighbour's distance at each time is measured over about this width,
    distance_power: float  # and its weight there is that distance to the minus this power.
    taper_width: float  # The neighbours' covariance is tapered by a Gaussian of this width,
    taper_floor: float  # plus this constant.
    prior_scale: float  # The autoregression's variance, as a multiple of the neighbours'.


@dataclasses.dataclass(frozen=True)
class RecurrenceSettings:
    """The numbers are grouped by the file that uses them."""

    # Aligned series are comparable in level, and long enough to match in some parts and not others.
    whole_series: Matching = Matching(
        neighbours=192,
        segments=12,
        guess_weight=1e-3,
        level_invariance=0.0,
        match_width=0.07,
        distance_power=1.8,
        taper_width=0.03,
        taper_floor=0.02,
        prior_scale=1.0,
    )
    # A short shape recurs at any level, and its window may hold too few readings to search by.
    sliding_windows: Matching = Matching(
        neighbours=96,
        segments=3,
        guess_weight=0.3,
        level_invariance=0.9,
        match_width=0.25,
        distance_power=2.0,
        taper_width=0.15,
        taper_floor=0.2,
        prior_scale=0.3,
    )

    # expert.py
    min_readings: int = 300  # The fullest channel needs so many, or there is nothing to find.
    max_channels: int = 4  # Each is searched alone. Among more, the other channels tell more.
    max_stored_cells: int = 400_000  # Each channel keeps about so many training cells.
    max_whole_length: int = 512  # Conditioning a window costs the cube of its width.
    pilot_series: int = 48  # A search for so many shows which variations find matches.
    window_width: int = 32
    # A series this long is searched itself, in place of the training data, with wider windows.
    self_search_length: int = 1024
    self_search_width: int = 64
    self_search_min_windows: int = 6  # A later series must be so many windows long.
    windows_per_cell: int = 2  # How far the sliding windows overlap.
    prior_stride: int = 6  # The autoregression is fitted to one in so many candidates.
    # A reading matches that of a stored series if it differs by less than this share of a step.
    duplicate_tolerance: float = 0.05

    # candidates.py. Shifts and log stretches have these scales, but most are far smaller.
    candidates: int = 12288  # A multiple of `block_size`.
    series_shift: float = 0.15  # The scale of a whole series' shift, as a share of its length.
    series_stretch: float = 0.2
    window_stretch: float = 0.1
    wrap_probability: float = 0.5
    rotate_probability: float = 0.5  # The chance that a series which wraps is rotated.
    mirror_probability: float = 0.25
    # After the pilot search, this share of the variations stays. The others imitate useful ones,
    kept_share: float = 0.2
    shift_jitter: float = 0.7  # with noise of so many steps,
    relative_shift_jitter: float = 0.1  # plus this share of the shift,
    stretch_jitter: float = 0.007  # and this much in the log of the stretch.

    # search.py
    block_size: int = 768  # The distances to so many candidates fit a core's cache.
    steps_per_segment: int = 8  # A window gets one more segment for each so many steps.
    # In a segment's distance, one that is d segments away has the weight decay^d + floor.
    segment_decay: float = 0.15
    segment_floor: float = 0.03

    # conditioning.py
    # The distance at each time includes this share of the whole window's.
    whole_distance_weight: float = 0.25
    # `distance_power` for the covariance. It is lower, since that needs more neighbours.
    covariance_distance_power: float = 1.5
    # The autoregression is scaled to a mix of the neighbours' variance nearby and overall.
    local_variance_weight: float = 0.7
    overall_variance_weight: float = 0.3


SETTINGS = RecurrenceSettings()
