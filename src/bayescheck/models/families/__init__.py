"""The likelihoods. A new one is a file here, and a row of this table."""

from bayescheck.models.families.base import Family
from bayescheck.models.families.beta import BetaFamily
from bayescheck.models.families.binomial import Logistic
from bayescheck.models.families.exponential import ExponentialTimes
from bayescheck.models.families.gamma import GammaFamily
from bayescheck.models.families.lognormal import LogNormalTimes
from bayescheck.models.families.negbinomial import NegativeBinomial
from bayescheck.models.families.normal import NormalFamily
from bayescheck.models.families.ordinal import Ordinal
from bayescheck.models.families.poisson import Poisson
from bayescheck.models.families.student import StudentFamily
from bayescheck.models.families.weibull import WeibullTimes

FAMILIES: dict[str, Family] = {
    "normal": NormalFamily(),
    "student": StudentFamily(),
    "logistic": Logistic(),
    "binomial": Logistic(),
    "ordinal": Ordinal(),
    "poisson": Poisson(),
    "negbinomial": NegativeBinomial(),
    "gamma": GammaFamily(),
    "beta": BetaFamily(),
    "exponential": ExponentialTimes(),
    "weibull": WeibullTimes(),
    "lognormal": LogNormalTimes(),
}
