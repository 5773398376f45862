"""The likelihoods. A new one is a file here, and a row of this table."""

from bayescheck.models.families.base import Family
from bayescheck.models.families.binomial import Logistic
from bayescheck.models.families.gamma import GammaFamily
from bayescheck.models.families.negbinomial import NegativeBinomial
from bayescheck.models.families.normal import NormalFamily
from bayescheck.models.families.poisson import Poisson

FAMILIES: dict[str, Family] = {
    "normal": NormalFamily(),
    "logistic": Logistic(),
    "binomial": Logistic(),
    "poisson": Poisson(),
    "negbinomial": NegativeBinomial(),
    "gamma": GammaFamily(),
}
