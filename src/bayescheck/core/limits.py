"""Every limit on input, and every budget for work."""

# Tables and text. Past one of these, input is refused.
ROWS = 200_000_000
COLUMNS = 1_000  # of a design matrix
CELLS = 500_000_000  # of a design matrix: 4 GB
COUNT = 1e12  # a total of events or trials
FORMULA_LENGTH = 30_000
QUESTION_LENGTH = 300
PRIOR_LENGTH = 200
NESTING = 20  # of a formula's brackets
OPERATORS = 200  # in one call of a formula
INTERACTION_ORDER = 10
EXPONENT = 20  # as in (a + b)^2
EXPANSION = 20_000  # terms formed in one step, before duplicates are removed
EFFECTS_A_GROUP = 12  # its intercept and slopes
ORDINAL_LEVELS = 30
REPEATED_ROWS = 10_000_000  # that weights stand for, where a calibration must simulate each
MEANS = 500  # in one table, and again their contrasts
PREDICTED_DRAWS = 20_000_000  # draws × rows, where the draws themselves are asked for
PROGRAM_ROWS = 20_000  # that a user's model predicts at once
BASIS = 50  # columns of a spline or a polynomial
JAGS_NODES = 50_000_000  # in one array or loop

# Runs. With its diagnostics and its report, a run at either of the first two fits in 8 GB.
ITERATIONS = 8_000_000  # in all the chains
VALUES = 120_000_000  # iterations × parameters
SINGLE_VALUES = 300_000_000  # the same, where nearly all are group effects in single precision
KEPT_VALUES = 25_000_000  # of those, when the number of draws is left to us
CHAINS = 256
THIN = 100_000
SIMULATIONS = (20, 100_000)  # the fewest and the most, of a calibration
LARGEST = 1e300  # draws and reference points are held within 1/LARGEST and LARGEST

# Methods. Past one of these, a method does not apply.
PROGRAM_UNKNOWNS = 60  # of a user's model, for all but NUTS
PROGRAM_DISCRETE = 3
FEWEST_EFFECTS = 5  # in an array that is integrated out
EFFECTS_A_TERM = 8  # of those, that one term of the density reads
BANDED = 2e7  # the effects, times the square of their curvature's bandwidth
SUMMED_STATES = 4096  # of the discrete unknowns that must be summed together
DEPENDENCES = 3e7  # pairs of an element and an unknown that it reads
COLLAPSED_COST = 2e6  # of one point, with its effects and states
PROBED_UNKNOWNS = 300  # in the search for an improper posterior
QUADRATURE_UNKNOWNS = 3
QUADRATURE_COST = 20_000  # with more rows a posterior is nearly normal, and cells are dear
SURROGATE_ROWS = 4000  # from which a polynomial may stand in for a regression's likelihood
SURROGATE_POINTS = 4000  # the most that its fit may cost, in points of the likelihood
IMPORTANCE_UNKNOWNS = 200
SCOUTED_UNKNOWNS = 30  # in more, a wider distribution misses the posterior altogether
SMALL_GROUPING = 24  # effects, which go with the coefficients even where others are nested in them
FEW_ROWS, FEW_EVENTS = 500, 150  # with which the effects of a regression may be far from normal
SWEPT_UNKNOWNS = 400  # coefficients and crossed effects; with more, groupings are sampled in turn
DENSE_UNKNOWNS = 6000  # the same, in one Cholesky factor
TABULATED = 2e7  # products of the groups' means that are kept, rather than formed at each point
PLATE_COST = 2e7  # of one point, with the effects of every group at every node
SUMMED_LABELS = 12  # of a JAGS node; the graph holds one copy of the likelihood for each
COVERED_PARAMETERS = 2000  # of a user's model, by one reference
LEADING_EFFECTS = 48  # of a regression, that are judged one by one; the rest are judged together
INTERPRETED_CELLS = 400_000  # of one point of a user's model; more repay compiling
SIDE_BY_SIDE = 20_000  # group effects; with more, both sides at once would take too much memory
AUDITED_DRAWS = 32
TESTED_DRAWS = 1_000_000  # by then the reference's own error is the larger

# Budgets, in points × the cost of a point. One row of a built-in likelihood costs 1.
SEARCH = 3e7  # for picking the climbers, and again for each step of all of them
PILOT = 2e6  # for the first pilot of a proposal
SCOUTS = 2e7  # for the first round of scouts
REFITS = 1e8  # for a later pilot, or a later round
WARPING = 1.2e8  # for each round of fitting a warp
STRIDES = 2e7  # up to which a draw may be several Metropolis steps
METROPOLIS_BLOCK = 5e7
INTEGRAL = 2e8
PROPRIETY = 2e9
AUDIT = 8e6

# Budgets in values held: points × parameters, or draws × rows.
INTEGRAL_VALUES = 8e6
RESCUE_VALUES = 2e7  # for an integral that would otherwise be declined
EFFECT_VALUES = 2e7  # for a reference to many group effects, but for its least number of points
PREDICTION_VALUES = 4 * 10**7  # beyond which fewer draws are used
POINTWISE_VALUES = 4 * 10**6  # up to which a run holds its pointwise arrays for ArviZ
UNKNOWN_VALUES, FEWEST_KEPT = 2 * 10**6, 1000  # of a user's unknowns that are not reported
DEVIANCE_VALUES = 10**6
LOO_VALUES = 2 * 10**7
LOO_HELD = 5 * 10**7  # of a user's model
SENSITIVITY_VALUES = 4 * 10**7  # beyond which the likelihood is scaled only if the prior matters
COLLAPSED_CELLS = 2**22  # computed for one block of points
DRAWN_VALUES = 2**22  # at once
BLOCK_VALUES = 2**18  # at once
TILE_VALUES = 2**16  # at once, where they should stay in a core's own cache
