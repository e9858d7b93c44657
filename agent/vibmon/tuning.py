"""Every tuned constant of the detector, in the order in which a window meets them. docs/method.md tells the story.

Bounds on time and memory, and facts about sensors, stand beside the code that uses them. `benchmarks/ablation.py`
switches off each rule in turn through these, so the code reads them as `tuning.NAME`.
"""

# The sensor
GLITCH_SIGMAS = 9.0  # a lone sample this far from what its neighbours predict was misread; noise never gets there
CLIPPED_SHARE = 0.05  # of samples at the two extreme values; noise puts just two samples there
MOVED_G = 0.4  # gravity turned by 23°; temperature moves a sensor's offset by a tenth of this
TILTED_G = 0.09  # turned by 5°, which can already halve a tone on one axis

# Rest
SMOOTH_DB = 1.2  # RMS of tones and resonances above a smooth curve; running machines show twice this and more
SENSOR_NOISE_DB = -60.0  # 1 mg/√Hz: a smooth spectrum below this is only the sensor, whatever else is known
REST_DB = 12.0  # faults make a machine up to 6 dB quieter, but for a lost belt; a neighbour is 15 and more below
START_DB = 5.0  # a step in level as large as this is a start or a stop
RARE_SHARE = 0.02  # running that is rarer than this is the tail of a ramp

# Modes and subspaces
STEADY_WINDOWS = 8  # in a block: neighbouring windows are too alike to count as separate evidence
MODE_GAP_DB = 3.5  # RMS over the features: a change of load stays below this, and a change of speed does not
AMPLE_BLOCKS = 200  # with more, modes are split until each holds its tones steady, so that a rise in one shows
FINE_BLOCKS = 24  # but only a mode with this many
SPEED_GROUPS = 8  # a drive's modes share the slow variance that this many groups of them have in common
MIN_SPREAD_DB = 0.45  # however steady the baseline, a change must have a size before it counts
SHORT_BASELINE = 8  # blocks: so few have seen little drift, and that floor's variance is doubled
LEVEL_DRIFT_DB = 1.0  # the whole spectrum drifts together, with load and temperature, by about this much
SPEED_DRIFT = 0.005  # and the tones by this share of their frequency, with slip and the mains
MIN_EXTENT = 0.05  # of the total variance: keeps a barely seen component from magnifying noise
CLUSTER_WIDTH = 1.25  # times the usual distance from one window to the next

# Measure
AVERAGE_SPAN = 16  # each new window has this share's inverse of the EWMA
JUMP_WINDOWS = 3  # a knock can straddle two windows; three strange ones in a row are a new state of affairs
BURST_SHARE = 0.1  # of the windows: knocks that come more often are the machine's own
NOISE_SIGMAS = 2.0  # of a measure are put down to chance
MARGIN = 1.4  # the confidence limit, as a multiple of what the held-out distances rarely exceed
# The limits also leave room for the drift that a short baseline has not seen, in spreads:
SIGNAL_DRIFT = 4.0  # along the signal subspace
BROAD_DRIFT = 2.2  # RMS over the residual
NARROW_DRIFT = 5.0  # in its three largest features
BLUR = 0.12  # a limit is itself uncertain by this share, which sets how steeply health falls there

# Explain
FLOOR_BANDS = 9  # the floor is the lower third of this many neighbours, which tones seldom fill
TONE_DB = 4.0  # above the floor: lower peaks come and go with the noise
TONE_EXPONENT = 0.3  # of power: strong tones count for more, yet one cannot outweigh all the rest
SAME_TONES = 0.8  # correlation; its square or cube still shows that they are there, among others
STRETCH_GAIN = 1.3  # tones have moved if stretching divides their misfit by this, and by more if it is far
LOST_SHARE = 0.15  # of the height of a mode's tones: with more gone, the speed may have changed
MAX_SLIP = 0.045  # of an induction motor's speed from idling to full load, or a sensor's clock from its nominal rate
DB_PER_DECADE = 40.0  # of speed: unbalance forces rise with its square
ZONES = 5  # stretches of the spectrum whose mean levels are compared, since damage may lift only one
DAMAGE_DB = 5.0  # in RMS or one such zone, beyond what the speed explains
RESONANCE_DB = 8.0  # more in velocity, which rests on one tone that a pass through a resonance lifts
IMPACTS_DB = 1.5  # in the kurtosis of the jerk
SETTLE_S = 3.0  # inrush and clatter pass in this time, and a sensor in someone's hand is put down
RAMP_S = 120.0  # the longest start or coast-down
RAMP_EARNED = 4.0  # seconds of that for each healthy one, so that a fault in short runs soon has none left

# Decide
CUSUM_LIMIT = 7.5  # of summed log-odds against health: 5 windows at severity 1.1
HYSTERESIS = 0.8  # a raised state stands until severity, or velocity, falls to this share of its level
PLAINLY_HEALTHY = 0.6  # severity; a young fault hovers between this and 1 as the load changes
BARELY_HEALTHY_WEIGHT = 0.01  # so time spent there counts for this little towards closing its warning
CLEAR_S = 300.0  # the least health that closes an alarm, so that a fault which comes in bursts stays open
VELOCITY_S = 10.0  # above a limit for this long, which a knock or a pass through a resonance is not
