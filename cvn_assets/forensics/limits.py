"""Every limit of the six checks, and of what they measure, with its reason.

A false-alarm rate is that of a normal statistic. "A choice" marks a number that was not derived or measured.
"""

# Reading a split

MAX_ROWS = 16_000
"""Rows read from a split by the statistical probes: a choice, for speed. Exact probes read them all."""
STRETCH_ROWS = 2_000
"""A longer split is read in evenly spaced runs of so many rows, four times the longest lag."""
MIN_CRYPTO_ROWS = 400
"""Rows read from each coin however many there are: a choice, which leaves lags of up to 100 rows."""
MAX_LAG = 500
"""The furthest that labels are looked for from their rows: a choice, beyond a usual warm-up of 200 bars."""
MIN_ROWS = 50
MIN_ROWS_PER_CLASS = 5
"""Under these a split is not judged. Five is the convention for the smallest cell of a contingency table."""
HELD_SHARE = 0.45
"""A column is held if so many rows repeat the one before. A candle of two bars gives 0.5."""
WHITE_RESIDUAL_AUTOCORRELATION = 0.5
"""From here a column's changes are smooth, as those of a mean of two bars are."""
RESIDUAL_CLIP_SIGMAS = 4
"""Without a clip, three rare flags that happen to meet three rare labels would look significant."""

# Telling coins apart

MIN_REPEATED_TIME_SHARE = 0.02
"""The share of rows with a shared timestamp from which a split may be pooled: a choice, above stray twins."""
MIN_STACKED_RUN = 20
"""The mean length of a run of rising times from which runs are coins. Shuffled rows give runs of 2."""
MAX_INTERLEAVED_CRYPTOS = 250
"""The longest period tried in undated rows: a quarter of the rows in which it is looked for."""
PERIOD_WINDOW_ROWS = 500
LINK_PILOT_ROWS = 600
LINK_COLUMNS = 16
"""The rows and columns from which coins are told apart: choices, for speed."""
OWN_ROW_DISTANCE_SHARE = 0.4
"""A coin's own previous row lies at under this share of another's squared distance.
Noise that is differenced comes closest by itself, at two thirds."""
ADJACENT_BAR_SHARE = 0.7
"""The share of nearest rows that lie one bar away. Bars of a wrong size put at most about half there."""
POSITION_COST_RATIO = 1.5
"""Coins keep their order unless another pairing fits so many times better: a choice."""
REJOIN_COST_RATIO = 25.0
"""A coin that comes back after a gap has moved by at most 5 standard deviations of a random walk."""
STEP_VARIANCE_FLOOR = 1e-4
"""As a share of a column's variance. It bounds the weight of a column that never changes within a coin."""
MIN_SEAM_JUMP = 2.0
"""Usual steps between one coin's last row and the next coin's first: a choice. A row's own step is 1."""
SEAMS_SEEN_SHARE = 0.6
"""The share of evenly spaced seams that must be large jumps: above the half that twice as many coins show."""
FALSE_SEAM_RATE = 1e-4
"""The chance, for each number of coins tried, of cutting one undated coin into several."""

# Resampled rows

SEGMENT_COLUMNS = 32
SEGMENT_NEIGHBOURS = 48
SEGMENT_SAMPLE = 24
"""Columns, neighbours, and rows of each class and split that are tried for SMOTE: choices, for speed."""
MIN_SEGMENT_COLUMNS = 3
"""In a plane, three of so many neighbours line up by chance."""
COLLINEAR_TOLERANCE = 1e-7
"""One less the cosine. In three columns, about 1 real row in 20,000 has such a pair by chance."""
MIN_SYNTHETIC_HITS = 3
"""Of the rows tried. At the chance above, fewer than one fold in a million has so many."""
ONE_CLASS_RATIO = 5.0
"""Added rows are so many times commoner in one class than the like in another: a choice."""
MIN_ADDED_ROWS = 10
"""Fewer repeated rows than this change no BUY rate: a choice."""
APPENDED_RUN_RATIO = 8.0
"""A last run against the longest of ten or more others. Of geometric runs, 1 in 40,000 is so long."""
BALANCED_RATIOS = (1.0, 2.0, 3.0)
"""The exact ratios between the classes that people ask a sampler for: a convention."""
UNDERSAMPLED_ODDS_RATIO = 1.5
"""Undersampled train is so much better balanced than val: a choice, under the warning on BUY rates."""
MIN_DROPPED_SHARE = 0.2
"""The share of bars that must be missing before they count as dropped: a choice, above any outage."""
GAP_SIGMAS = 4.5
"""A difference that one comparison shows by chance once in 150,000."""

# Shuffled splits

NEIGHBOUR_ROWS = 1_500
NEIGHBOUR_PILOT_ROWS = 200
NEIGHBOUR_COLUMNS = 24
NEIGHBOUR_ROUNDS = 2
SHUFFLED_NEIGHBOUR_ROUNDS = 5
"""Rows matched, rows and columns from which the distance is learnt, and how often: choices, for speed."""
NEIGHBOUR_POWER = 0.7
"""Beyond the 0.5 that would even out the steps, so that the slow directions stand out in fewer rounds."""
NEIGHBOUR_STEP_FLOOR = 1e-3
"""As a share of a column's variance. It keeps one column from choosing the neighbours alone: a choice."""
FAR_NEIGHBOUR_RANK = 50
"""The nearest of one row in so many is about the 50th nearest, and beyond a usual label's horizon."""
RESIDUAL_CLIP = 4.0
"""Standard deviations. A normal value lies further out once in 16,000."""
PARTED_SHARE = 0.75
"""Random splits measured 0.93 to 1.08. Splits by time measured under 0.03 if the features place a row."""
ORDER_GAIN = 0.3
AGREEMENT_GAIN = 0.3
"""How much more the nearest row tells of a label than a row that is only alike. Above `PARTED_SHARE`, a split
by time has at most a quarter of true neighbours. Bank Marketing, which has no bars, gains under 0.2."""
NEAR_AGREEMENT_RATIO = 2
"""To suspect a shuffle, nearest rows agree so many times more than rows that are only alike: a choice."""
CALENDAR_CYCLES = (6, 7, 24)
"""The hours of 4h bars, the days of the week, and the hours of the day."""
CYCLE_EVENNESS = 1e-5
"""The chance that independent rows have each hour as evenly as bars do."""
RANDOM_EVENNESS = 1e-3
"""The share of random splits whose val is so even that it is taken for a stretch of time."""
STRETCH_COUNTS = 3
"""In a stretch of bars an hour comes a number of times or once more, and the hour at its edge in between."""
ROW_NUMBER_SPAN = 1.5
"""Timestamps that span under so many times their count are row numbers: a choice, allowing for dropna."""

# The order of undated rows

DIRECTION_COLUMNS = 200
"""The columns from which the direction of time is read: a choice, for speed."""
CLEAR_DIRECTION = 0.4
"""From −1 to 1. It takes 70% of the votes of pairs of columns: a choice."""
LEAST_ROW_MEMORY = 0.1
ORDERED_MEMORY = 0.7
"""The closest correlation of a row with the next: under the first there is no order, and over the second
there surely is. Choices, since shuffled rows give about 0 and any average over 0.9."""
MOVED_SIGMAS = 3.5
SERIES_MOVED_SHARE = 0.1
"""A mean of independent rows moves so far once in 2,000. Shuffled rows are a series if this share do."""

# Copied rows

MIN_COPIES = 3
"""Two bars can be equal by chance, as flat ones are: a choice."""
COPY_SIGMAS = 5.0
COPY_MARGIN = 1.5
"""Above the twins that train's own predict: 1 in 3 million for a Poisson count, and a half more for drift."""
TABLE_COPY_SHARE = 0.005
"""Off the market, so large a share of val may repeat train without moving a score: a choice."""
DISTINCT_SHARE = 0.95
"""A column with this share of distinct values makes every twin a copy: a choice."""

# Labels on their own rows

HORIZON = 100
"""The most rows that a label or a leak is taken to look ahead: a choice."""
PEAK_SIGMAS = 5.5
"""A hundred features, each tried at a thousand lags, reach it by chance in 1 fold in 260."""
ONSET_SIGMAS = 4.5
"""A hundred features, each tried at the 7 lags around the step, reach it by chance in 1 fold in 210."""
SHIFTED_STEP_SIGMAS = 6.5
"""For a step that would block. The same search reaches it by chance in 1 fold in 120,000."""
CLEAR_SIGMAS = 4.0
"""Once in 16,000, for one test of something that is already suspected."""
MATCH_SIGMAS = 8.0
CAUSE_RESPONSE = 0.2
TRADE_RESPONSE = 0.25
TRADE_GAIN = 1.2
"""Without a step, labels are late only if they match later features or trades so closely, and the trades
so much better than their own: choices, wide because slow columns inflate the error."""
NEAR_LAGS = 3
MOVE_COLUMNS = 5
"""The lags that count as next to the step, and the features that stand in for a bar's move: choices."""
QUIET_SHARE = 0.4
REMEMBERED_SHARE = 0.25
"""A step rises from under the first share of its height, and keeps the second a row later: choices."""
LONE_RESPONSE = 0.3
"""One bar's return responds at about 0.8 to a one-bar label, and a true signal at under 0.1."""
PRICE_AUTOCORRELATION = 0.5
STRONG_VOTE_SHARE = 0.6
"""What a lone witness of late labels must remember, and what a lag needs of the best one's vote: choices."""
MIN_RESPONSE = 0.05
"""A weaker correlation is no step, however many rows make it significant: a choice."""
MIN_MEMORY = 0.15
"""The autocorrelation from which a column or a label remembers the previous row: a choice."""
LONE_LEAK_AUC = 0.8
"""A lone column that runs ahead is a leak from here, and no sign of late labels: a choice."""
ONSET_SHARE = 0.5
"""A response starts where it reaches half its peak: midway between none and all."""
PROFILE_FLOOR = 0.3
"""A bar counts towards a label while its response is this share of the peak: a choice, above the noise."""
TURN_SHARE = 0.5
"""The share of a response that reverses on the next row: midway between a late label's 0 and a trough's 1."""
WEAKER_SHARE = 0.7
"""Under this share of another, a response is clearly the weaker: it explains half as much."""
CLEAREST_SHARE = 0.8
"""Of the peak. A change of a return reverses by itself, but responds only 0.71 as much as the return."""
USUAL_SHIFT_SHARE = 0.8
"""A shift of the index is named where this share of the rows has it. It changes only the wording."""
SHIFT_LOG_ODDS = 10.0
SHIFT_SIGMAS = 2.0
"""How much better one coin's labels must fit other rows. Chance gives such odds for a shift once in 22,000
at most. The standard errors keep a long coin's slightly different shape from counting as a shift."""
MAX_CROSSING_OFFSET = 48
"""The longest shift of a pooled table that is tried: a choice, two days of hourly bars."""
CROSSED_MOVE_CORRELATION = 0.3
"""A label correlates at about 0.8 with the move that it is made of, and under 0.2 with volatility."""
CROSSED_PRICE_SHARE = 0.6
"""Of the labels' variance. Coins with BUY rates of 0 and 50% explain a third, and crossed prices all."""

# Labels that mean the same in both splits

KEPT_AGREEMENT = 0.55
"""The share of one split's correlation that the other must keep. Half its labels shuffled would keep 0.5."""
INVERTED_SHARE = 0.25
"""Beyond this share in the other direction, labels are called inverted. It changes only the wording."""
CLEARING_SHARE = 0.8
"""One column that keeps this share of its response clears the labels: a choice, near all of it."""
PROXY_MISSING_SHARE = 0.15
"""A column with more missing would pass its own fault on to the labels: a choice."""
LASTING_SIGNAL = 0.3
SHUFFLED_LASTING_SIGNAL = 0.4
"""In a series, a weaker correlation of features with the label comes and goes by itself: choices."""
MOST_PROXIES = 10
"""The features that stand in for the outcome: a choice, for speed."""
LEAK_LIKE_AUC = 0.9
"""A feature so strong is F4's to judge, and no witness for the labels: a choice."""
ONE_CRYPTO_AGREEMENT = 0.3
"""The same for one coin against a usual one. Lower, since the pool's features may suit a coin less well."""
LOSING_AUC = 0.2
"""Under it, `trade_return` ranks the BUY rows last. Honest labels give nearly 1, and unrelated ones 0.5."""

# BUY rates and weights

SANE_BUY_RATES = (0.005, 0.95)
ENOUGH_RARE_ROWS = 100
"""Outside these rates a model learns a constant, unless the rare class has so many rows: choices."""
WARN_BUY_RATE = 0.7
"""A market seldom rises on so many bars, so the classes may be the wrong way round: a choice."""
MAX_ODDS_RATIO = 3.0
WARN_ODDS_RATIO = 2.0
"""The least change of the BUY odds that blocks, and that warns, however many rows there are: choices."""
RATE_SIGMAS = 5.0
"""Of sampling and of the swings between train's periods. With 7 degrees of freedom, 1 fold in 640."""
SHUFFLED_ODDS_RATIO = 8.0
"""Shuffled rows hide those swings. It stands for five of 0.4 each in log odds."""
HINT_SIGMAS = 3.0
"""Once in 370. It is enough for a warning, or for a detail of something that is already proven."""
PERIODS = 8
"""Train is cut into so many to see how it varies: a choice, which makes each about half as long as val."""
MIN_EFFECTIVE_SHARE = 0.05
"""Weights that make the rows count for less than this share of their number warn: a choice."""

# Missing values

WARN_MISSING_GAP = 0.1
"""The difference between the splits' NaN shares that warns: a choice."""
MISSING_GAP_SIGMAS = 4.0
"""Of a short val's NaN share: once in 30,000 at most."""
MISSING_SIGMAS = 6.0
"""Of a NaN flag's correlation with the label, allowing for runs. A thousand columns: 1 fold in 500,000."""
MISSING_ODDS_RATIO = 15.0
WARN_MISSING_ODDS_RATIO = 4.0
MISSING_CLASS_GAP = 0.08
"""How much being missing must say to block, or to warn: choices, above what a quiet market's gaps say."""

# Drift

MIN_SCALE_RATIO = 4.0
MAX_SCALE_RATIO = 30.0
SCALE_SIGMAS = 6.0
"""A scale may change by so many of its swings between train's periods (1 column in 1,800, with 7 degrees of
freedom). The bounds lie under the tenfold and the hundredfold change that new units bring."""
WARN_SCALE_RATIO = 3.0
WARN_SHIFT = 1.0
UNSEEN_TEXT_SHARE = 0.25
"""Where drift starts to warn, in scale, in train's standard deviations and in new text: choices."""
GROSS_SCALE_RATIO = 20.0
"""The least for a level, a size, shuffled rows or one coin among many, where a pump alone can pass tenfold.
It lies well under the hundredfold of percent against fraction."""
ONE_CRYPTO_SHIFT_FACTOR = 3.0
"""One coin among many must pass the limit on a mean's shift so many times: a choice."""
WALK_AUTOCORRELATION = 0.95
"""From here a column takes 40 rows to give one independent value, and moves as a price does."""
MIN_SCALE_CHANGES = 20
"""So many differences give their mean logarithm to within a quarter."""
FOLLOWING_RATIO = 2.0
"""A spread or a size follows the scale from the square root of `MIN_SCALE_RATIO`."""
ABRUPT_SHARE = 0.5
"""The share of a change that is there on val's first rows: midway between a fault's 1 and a trend's 0."""
RECORD_MARGIN = 1.25
"""A walk may cross the gap by so much more than it has moved in any span as long: a choice."""
FALSE_JUMP_RATE = 1e-3
"""It may also cross by what Student's test allows at this rate, given how few such spans a fold holds."""
EDGE_ROWS = 5
"""The median of so many rows is a split's first or last level, whatever two of them hold."""
USUAL_GAP_ROWS = 48
"""Rows between train and val where no timestamps tell: as many as `diagnose` itself leaves out at a cut."""
FROZEN_CHANGES = 0.5
SHUFFLED_FROZEN_CHANGES = 0.9
"""A column that changes on this share of one split's rows cannot rest for all of the other: choices.
Shuffled, a slow column changes on most rows too."""
RANDOM_WALK_VALUES = 15
SLOW_VALUES = 10
"""With fewer independent values in train, or in val, a mean is too unsure to be a yardstick: choices."""
BETWEEN_PERIODS_SHARE = 0.4
"""Of a column's variance. A random walk has about 0.85 between its periods, and noise nearly none."""
RARE_FLAG_SHARE = 0.9
ORDINARY_SHARE = 0.25
"""A flag rests on this share of train's rows, and is no fault while it rests on this of val's: choices."""
DATE_CHANGES = 0.1
"""A part of the date that can drift changes on under this share of the rows: a choice."""
BURST_SKEW = 1.1
MAX_BURST = 1_000
"""A size has a mean so far above its median, and tops its record by less than a change of units: choices."""
RESHAPED_SHARE = 0.2
WALK_GAP_SIGMAS = 3.0
"""In shuffled rows, a walk respaces the quantiles by this share, and starts so near train: choices."""

# Columns that changed places

SWAP_GAIN = 2.5
"""How many times better two columns must match each other than themselves: a choice."""
SWAP_NOISE = 5.0
SWAP_NOISE_PER_COLUMN = 0.4
"""The squared distance that sampling alone puts between a column and itself: choices."""
SCALE_NOISE = 0.15
SHAPE_NOISE = 0.02
"""How much a market moves a column's log scale and its quantiles, however many rows there are: choices."""
STEADY_CHANGES = 0.3
"""The share of rows on which a column must change for its correlations to be compared: a choice."""
CLOSE_CORRELATION = 0.6
KEPT_CORRELATION = 0.2
"""A column is off its rows if it keeps under this share of correlations so close: choices, near none."""
SAME_SHAPE = 0.12
"""The gap between quantiles beyond which a column has new values, and may correlate otherwise: a choice."""

# F4 and F6. A column against the label

LEAK_SIGMAS = 5.0
"""A correlation with the label beyond doubt: a false alarm in 1 column of 1.7 million."""
SEPARATING_AUC = 0.985
"""Too good on any data, once its standard error is taken off: a choice, above the easiest honest tables."""
SEPARATING_SIGMAS = 2.5
"""Enough beside such an AUC, so that a split of 50 rows can show it: a false alarm in 1 of 80."""
SLOW_AUTOCORRELATION = 0.9
"""From here a column can part a short split's few runs of BUY rows by chance, and needs `LEAK_SIGMAS`."""
MARKET_AUC = 0.72
"""Too good on a market. A one-bar signal with this AUC would call two bars in three."""
SUSPECT_AUC = 0.8
"""Worth a warning on any data, and a block where only one split has it: a choice."""
TRADED_AUC = 0.9
"""Too good on a market even for a column that acts as a lasting cause: a choice."""
SHUFFLED_AUC = 0.93
"""`SUSPECT_AUC` for one split of a shuffled series, whose slow swings cannot be measured: a choice."""
ONE_SPLIT_RATIO = 2
"""How many times further from chance an AUC is in the split that leaks: a choice."""
FRESH_GAIN, FRESH_SIGMAS = 0.08, 2.5
"""How much better a leak knows its own label than the previous row's: as a share, and in 1 of 160 by chance.
A return over the label's own bars gains 1 / horizon, so this reaches to 12 bars."""
HINDSIGHT_AUTOCORRELATION = 0.97
"""From here a column is a level, which in hindsight is low before it rises: a half-life of 23 rows."""
MIN_PEARSON_ROWS = 30
"""Filled rows from which Pearson's correlation counts. On so many, 0.95 is far beyond chance."""
LAG_COPY_CORRELATION = 0.98
"""From here one column is another's lagged copy: a choice, under 1 for the rows at the edges."""
SPEAKING_SIGMAS = 4
"""By how much the shorter split must be stronger to be the one that is listed: by chance, 1 in 16,000."""
LISTED_COLUMNS = 10
"""The length of `top_correlations` and `top_features`."""

# F4 and F6. Reading each bar's move from the features

MOVE_CANDIDATES = 60
"""The columns that are tried, those that respond most to the label first: a choice, for speed."""
BLENDED_COLUMNS = 6
"""The most columns that the moves blend: a choice."""
MOVE_OWN_VOTE = 0.02
"""A column's vote for itself, which only breaks ties, since a copy of the label responds most of all."""
MOVE_TIED_VOTES = 0.6
"""The share of the most votes from which a column is tied with the winner: a choice."""
LAGGED_COPY_SIMILARITY = 0.9
"""From here a column's changes are another's of a row earlier: a choice."""
MOVE_SIMILARITY, FOLLOWER_SIMILARITY = 0.5, 0.35
"""A column shows the moves where it shares a quarter of their variance, and follows them with an eighth."""
MOVE_BLEND_SIMILARITY = 0.85
"""How nearly a column must match the best to be blended with it. The distance from a zigzag line has 0.7."""
ACTIVITY_SIMILARITY = 0.25
"""From this correlation with the size of another's changes, twice that with their sign, a column shows how
busy a bar is. It is 5 standard errors on 400 rows."""
FORETOLD_CORRELATION = 0.25
"""From here a column's changes follow another's of a row earlier. A high follows the close by 0.4 to 0.5."""
MOVE_MEMORY_MARGIN = 0.05
"""How much more memory than the whitest column another may have and be blended with it: a choice."""
MEMORY_LAGS = 50
"""The lags at which that memory is looked for: a choice."""
ROWS_PER_WHITENING_LAG = 20
"""So the autoregression that turns moves into shocks fits at most 5% of their noise."""
SHOCK_CLIP_SIGMAS = 3
"""Shocks are clipped here, so that one crash cannot carry a correlation."""

# F4 and F6. A column against the bars around it

SHARE_SPANS = (1, 2, 4, 8, 16, 32, 64, 100)
"""The numbers of bars over which a share is summed. They double, so one is within a factor of 2 of any."""
FUTURE_SHARE_FALSE_ALARM_RATE = 1e-6
"""For each span, and for the single lags together. Over 100 columns, their values and changes, and two
splits, at most 4 folds in 1,000."""
CAUSE_SIGMAS, EARLY_RESPONSE_SIGMAS = 3, 4.0
"""The link with the label, now or in any of 100 later rows, from which a column is compared with the moves.
The second holds for the next bar too. Chance passes 3 and 6 columns in 1,000."""
BORNE_OUT_BY_LABEL = 0.4
"""How much of a column's link with later moves must show in later labels. A leak has 1, and an echo 0."""
LEAK_FUTURE_SHARE = 0.2
"""The share of a column that later bars may explain. A signal with a correlation of 0.45 would reach it."""
SUSPECT_FUTURE_SHARE = 0.05
"""The same for a warning: a correlation of 0.22, the floor for a slower candle too."""
CENTRED_FUTURE_SHARE = 0.015
"""The same for a column that is shaped like a window around its row: a choice."""
CENTRED_BALANCE = 0.35
"""The least ratio of the two sides of such a window. A centred one has 1, and a true signal's echo near 0."""
WINDOW_BARS = 32
"""The furthest that such a window is taken to reach. Over more bars, a small share is a slow swing's."""
CAUSE_AUTOCORRELATION, CAUSE_TOLERANCE = 0.5, 0.2
"""A lasting cause keeps half its value for a row, and knows the last bar as far as it has lasted, within
this tolerance: a choice."""

# F4 and F6. One coin of a pool

CRYPTO_CAUSE_SIGMAS = 4
"""A column with this link to the label or the next bar is judged in one coin: by chance, 1 in 16,000."""
CRYPTO_SHARE, CRYPTO_SIGMAS = 0.5, 2
"""A coin is named if it has half the clearest coin's link, and the others clearly have less than half of
the named coins'. Each is wrong by chance 1 time in 40."""

# F4 and F6. A label that closed bars decide

LABEL_SHARE_FALSE_ALARM_RATE = 1e-4
"""For each of `SHARE_SPANS` and for the single lags, so at most 9 labels in 10,000."""
OUTCOME_SHARE = 0.1
"""The share of a label that later bars explain, from which it is a market's. A direction has about 0.5."""
LABEL_PAST_SHARE = 0.02
"""The share of a label that closed bars explain, from which it is known from the past. It gives AUC 0.58."""
LABEL_PAST_RATIO = 0.15
"""The least of that share against the later bars'. The synthetic market's momentum gives 0.05."""
LABEL_PAST_BEYOND_TREND = 0.6
"""How much of that share must remain once the later bars are known. Of a true trend's, none does."""
REGIME_AUTOCORRELATION = 0.97
"""From here a label is a regime. The direction over 900 bars would last as long."""
SLOW_LABEL_AUTOCORRELATION = 0.5
"""From here a label comes in runs. The direction over 4 bars does."""
TRADED_SHARE = 0.5
"""The share of a column's link with the label that shows in `trade_return`, if it can be traded: a choice."""
SHIFT_PLATEAU, SHIFT_EDGE, SHIFT_EDGE_BARS = 0.6, 0.15, 3
"""A late label's link with closed bars falls from the first share of its peak to the second within so many
bars. An average's fades slowly: a choice."""
LABEL_CHANGE_LAGS, COPY_CHANGE_RATIO = 20, 2
"""A copy of a regime changes with it so many times more on the same row than on those around: a choice."""
COPY_BARS, COPY_FORESIGHT, FORESIGHT_SIGMAS = 8, 0.5, 3.5
"""A copy of a turn foresees so many bars by at least this share of what the label does, which an honest
column does by chance once in 4,000."""

# F4 and F6. Smoothed prices

SMOOTH_CHANGES = 0.3
"""The autocorrelation of a column's changes from which it is smooth. Raw prices give 0, and a mean of two
bars 0.5."""
SMOOTH_MAJORITY = 0.5
"""The share of the columns that follow the price which must be smooth: most of them."""
SMOOTHED_AUC = 0.58
"""What the best of them must reach for the smoothing to matter: the AUC of `LABEL_PAST_SHARE`."""
WHITE_NOISE_SIGMAS = 3.75
"""The largest of 50 autocorrelations of white noise passes this once in 100."""
PRICE_MEMORY, FILTER_MEMORY = 0.15, 0.06
"""The autocorrelation that the moves may keep where some column is rough, and where none is: a choice."""
RAW_AUTOCORRELATIONS = (0.3, 0.85)
"""A rough column is faster than the first, as a return is, or slower than the second, as a price is."""

# F4 and F6. Finding slower candles

CANDLE_PERIODS = (*range(2, 25), 30, 32, 36, 48, 60, 72, 96)
"""The usual ratios of two timeframes, tried on a column that changes on every row."""
MIN_JUMP, JUMP_SIGMAS, MIN_JUMPS = 1.25, 5.0, 10
"""Such a column changes so many times more where a candle opens, which chance gives in 1 column of 5,000
over all periods and phases, and at so many opens."""
JUMP_PER_BAR = 0.04
"""The least that each bar of a candle adds to the square of that ratio. An average of ten candles adds 0.07.
A busy time of day gives real bars a ratio of 1.5, which this tells from a long candle."""
MIN_CHANGES, ON_PERIOD_SHARE = 6, 0.7
"""A held column has a period if it changes so often, and so many changes fall on it: a choice."""
MAX_GAP_SPREAD = 0.5
"""The coefficient of variation of the rows to a candle. Changes that come at random have about 1."""
CANDLE_GAP_SHARE = 0.05
"""With more gaps than this between rows, any column jumps now and then: a choice."""
MIN_REPEATS = 0.03
"""The share of rows that repeat the row before, from which a column may be a candle among sparse rows."""
NEW_VALUE_SHARE, FRESH_VALUE_SHARE = 1 / 3, 0.75
"""The share of distinct values from which a column is no flag, and from which it is no date: a choice."""
CLOCK_REPEATS, CLOCK_SHARE = 6, 0.8
"""A clock foretells this share of at least so many changes. A green candle's flag foretells half."""
CLOCK_VALUES = 5
"""With so many values, as the working week has, their order alone shows a clock."""
LONG_RUN = 6
"""Over fewer rows, a proxy that trails its bar could make an honest column look like a candle."""
LAST_CANDLE_SHARE = 0.7
"""How much of a usual candle's length the split's last one needs to count: a choice."""
PAST_CANDLES, MOST_CANDLES = 3, 800
"""The closed candles that the test allows for, and the most that it reads of a split: a choice, for speed."""
SEASONS = (24, 96, 168, 288)
"""The bars in a day at 1h and at 15m, in a week at 1h, and in a day at 5m."""
MOVE_SIGMAS, ACTIVITY_SIGMAS = 3.5, 5.0
"""From here a column shows a bar's return, or how busy it is: by chance, 1 in 2,000 and 1 in 3 million."""
MOST_RETURN_COLUMNS, MOST_ACTIVITY_COLUMNS = 4, 6
"""How many of each are read: a choice."""
RETURN_SIMILARITY = 0.75
"""From here a column shows the same return as the best one does, and not volatility: a choice."""
TESTED_PROXY_WEIGHT = 0.7
"""A column under test is a last resort as a proxy: a choice."""
LEVEL_AUTOCORRELATION = 0.98
"""From here a column is a level, such as a price. A random walk passes it from about 300 rows."""
CHANGE_CLIP, RETURN_CLIP = 5, 10
"""In mean sizes, where a change is clipped, and a return, whose few large bars make a candle: a choice."""

# F4 and F6. Judging slower candles

CANDLE_BLOCK_RATE, CANDLE_SUSPICION_RATE = 1e-4, 3e-3
"""The false-alarm rates of a whole fold whose columns add nothing to what the past says of later bars."""
CHANGING_SUSPICION_RATE = 3e-4
"""For a column that changes on every row, as a true signal does, which few candles could not tell apart."""
MIN_CANDLES = 8
"""Fewer fall into one order by chance more often than `CANDLE_BLOCK_RATE` allows: 7 do in 1 of 5,040."""
MANY_CANDLES = 40
"""Enough to allow for all that the closed bars and the time of day say."""
CLEARING_CANDLES, CLEARING_SPARSE_CANDLES = 30, 300
"""Fewer may show a leak, but miss too many to clear a column. A sparse candle seldom keeps two rows."""
HELD_FLOOR = 0.22
"""The least correlation that counts. A true signal adds a little, which a long fold finds significant."""
CHANGING_FLOOR = {"direction": 0.3, "activity": 0.45}
"""A column that changes on every row adds more, since it is fresher than any sum over a candle."""
RUN_ACTIVITY_FLOOR = 0.7
"""Few candles cannot show the weekly round of busy and quiet days, which an honest column may know."""
OVER_PAST = {"direction": 0.5, "activity": 1.25}
"""How well it must know later bars, against closed ones. A busy spell lasts, and a move does not."""
BORNE_OUT = 0.3
"""How much of the larger correlation, with the moves or with the wins, must show in the other: a choice."""
ECHO_SIGMAS = 4
"""A market's move says little of its next, so a proxy that follows its last candle so surely is an echo."""
BEYOND_ECHO = 0.85
"""A proxy that is half an echo of the last candle correlates about 0.7 with it."""
CANDLE_LEVEL_AUTOCORRELATION = 0.75
"""From here, candle to candle, a column is a level, and only its change is tested: a choice."""

# F4 and F6. Leaks of several columns

COMBINATION_SIGMAS = 6.0
"""The best of 2 million pairs passes this by chance in 4 folds of 1,000, and of 5,000 in 1 of 100,000."""
COMBINATION_GAIN, COMBINATION_SUSPECT_GAIN = 0.03, 0.15
"""The AUC that a combination adds to its best column, to be judged at all and to be suspected: a choice."""
COMBINATION_PARTNERS = 3
"""The most columns that are regressed out of one: a choice."""
COMBINATION_NOISE_SHARE = 0.2
"""The share of what is left of a column that the next partner must cancel: a choice."""
COMBINATION_FINITE_SHARE = 0.5
"""A column takes part if it has a value on most rows."""
MAX_FEATURES = 2_000
"""The search takes cubic time in the number of features."""

# F4 and F6. One tree

TREE_LEAK_AUC, TREE_SUSPECT_AUC = 0.97, 0.92
"""In both splits, too good for one tree, and worth a warning: a choice."""
EASY_FEATURES = 3
"""Off the market, so many columns that reach `SUSPECT_AUC` alone make a task easy: a choice."""
TREE_LEAK_BEYOND_CHANCE, TREE_FLAT_BEYOND_CHANCE = 0.7, 0.3
"""How far train's AUC is on the way from chance to 1, to block and to warn: a choice."""
TREE_LEAK_KEPT_IN_VAL, TREE_FLAT_KEPT_IN_VAL = 0.4, 0.15
"""The share of train's lift under which val has lost it, for the same two: a choice."""
TREE_MAX_CHANCE_AUC = 0.85
"""A tree that memorises unlearnable labels so well leaves no room to see more: a choice."""
TREE_CHANCE_SPREAD, TREE_MIN_GAIN = 0.8, 0.1
"""Train's AUC is beyond chance by the first over the root of the rarer class's rows, which is about two
standard errors of a difference of AUCs, and by the second at least."""
TREE_MIN_LABEL_RUNS = 150
"""With fewer runs of one class, 31 leaves can memorise them: a choice of five runs to a leaf."""
MAIN_COLUMN_SHARE = 0.15
"""The share of the largest SHAP value from which a finding names a column: a choice."""
POLARISED_AUC, POLARISED_F1 = 0.85, 0.2
"""Val is ranked well above the first, and no threshold works under the second: a choice."""
DISPLACED_ODDS = 5
"""The factor by which weights must move the odds of BUY to be the cause: a choice."""
FALSE_SIGNAL_RATE = 0.01
"""How often a fold of noise is taken to have signal, with Bonferroni's bound over its features."""

# The replay. Reproducing the training

MOST_ROUNDS = 200
"""A choice, for speed: a replay asks whether training gets past its first rounds, not where it ends."""
SCORE_TOLERANCE = 1e-4
"""Relative. Threads add up in different orders, and XGBoost keeps six decimals of a custom metric."""

# The replay. An early stop, and its cure

EARLY_ROUND = 3
"""A best round up to this is an early stop: a choice."""
CURE_ROUNDS_RATIO = 3
"""A cure lasts more than so many times as long: a choice, so that a round or two of noise is none."""
LEAST_LOG_LOSS_GAIN = 0.0005
LEAST_AUC_GAIN = 0.01
"""A cure also gains one of these on val: choices. A lower rate stretches any fit and gains neither."""
RUNAWAY_LOSS_RATIO = 1.01
"""A class weight harms if the loss ends so far above both its start and the unweighted fit's: a choice."""
MIN_OUTSIDE_UNIT_SHARE = 0.4
"""The share of outputs outside 0 to 1 from which they are margins, and not probabilities that overshoot.
On 15m candles a squared error gave up to 0.15, and logistic and focal losses 0.99 or more. Margins of
balanced classes give about 0.5."""

# The replay. The changes that are tried

SHORT_PATIENCE = 10
ENOUGH_PATIENCE = 30
"""A patience under the first is tried at the second: choices, around the usual 10 to 50."""
SLOWER_RATE_RATIO = 5
"""A rate is divided by this: more than `CURE_ROUNDS_RATIO`, so that a rate at fault can show as a cure."""
PLAIN_LEARNING_RATE = 0.05
PLAIN_DEPTH = 4
"""The plain settings that a replay falls back on: choices. A lowered rate is at most this one."""

# The replay. Signal

SIGNAL_SIGMAS = 2.0
"""Standard errors above chance that show signal: a one-sided false-alarm rate of 2.3%."""
POSSIBLE_SIGNAL_SIGMAS = 1.3
"""From here signal is not ruled out, so a harmful class weight is named: a one-sided rate of 9.7%."""
SIGNAL_ROUNDS = 50
SIGNAL_LEAVES = 8
SIGNAL_FEATURE_SHARE = 0.3
SIGNAL_BINS = 63
SIGNAL_LEAF_SHARE = 0.01
SIGNAL_MIN_LEAF_ROWS = 5
"""The model that looks for signal: choices, for one that is quick and too small to learn rows by heart."""
SIGNAL_TRAIN_SHARE = 2 / 3
"""Its second test learns from this share of train and is scored on the rest: a choice, near a usual val."""
SIGNAL_MAX_GAP_SHARE = 0.25
"""The most of those rows that the gap before the rest may take: a choice, for short folds."""
