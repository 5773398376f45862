"""The regression families, by the names that `--family` takes."""

from bayescheck.problems.regression.families.logistic import Logistic
from bayescheck.problems.regression.families.negbinomial import NegativeBinomial
from bayescheck.problems.regression.families.normal import Gaussian
from bayescheck.problems.regression.families.poisson import Poisson
from bayescheck.problems.regression.family import Family

FAMILIES: dict[str, Family] = {
    "normal": Gaussian(),
    "logistic": Logistic(),
    "poisson": Poisson(),
    "negbinomial": NegativeBinomial(),
}
