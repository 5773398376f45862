"""R's own data sets, with wide priors, against the maximum-likelihood fits of R's packages."""

import numpy as np
import pandas as pd
import pytest
from helpers import in_r, run

import bayescheck as bc

SURVREG = "survreg(Surv(time, status) ~ {}, d, dist = '{}')"
LUNG = "d <- lung[c('time', 'status', 'age', 'sex', 'ph.ecog')]"
CRACKS = (
    "d <- data.frame(start = c(0, cracks$days), end = c(cracks$days, NA),"
    "n = c(cracks$fail, 167 - sum(cracks$fail)))"
)
HOUSING = "d <- housing; for (f in 2:4) d[[f]] <- factor(as.character(d[[f]]))"
POLR = "polr(Sat ~ Infl + Type + Cont, d, Freq, method = '{}', Hess = TRUE)"
ORDINAL = ["--family=ordinal", "--order=Low,Medium,High", "--weights=Freq"]
ARTICLES = "art ~ kid5 + phd + ment"
# R's table and model; our formula and flags; and our names for what R estimates after the slopes.
CASES = {
    **{
        f"lung {family}": (
            f"{LUNG}; m <- {SURVREG.format('age + sex + ph.ecog', family)}",
            ["time ~ age + sex + ph.ecog", "--family", family, "--event=status", "--success=2"],
        )
        for family in ("exponential", "weibull", "lognormal")
    },
    "veteran": (
        "d <- veteran; d$celltype <- factor(as.character(d$celltype)); m <- "
        + SURVREG.format("karno + celltype", "weibull"),
        ["time ~ karno + celltype", "--family=weibull", "--event=status"],
    ),
    **{
        f"cracks {family}": (
            f"{CRACKS}; m <- survreg(Surv(ifelse(start > 0, start, NA), end, type = 'interval2')"
            f"~ 1, d, n, dist = '{family}')",
            ["start ~ 1", "--family", family, "--upper=end", "--weights=n"],
        )
        for family in ("weibull", "lognormal")
    },
    **{
        f"housing {link}": (
            f"{HOUSING}; m <- {POLR.format(link.replace('logit', 'logistic'))}",
            ["Sat ~ Infl + Type + Cont", *ORDINAL, f"--link={link}"],
        )
        for link in ("logit", "probit", "cloglog")
    },
    **{
        f"birthwt {link}": (
            f"d <- birthwt; m <- glm(low ~ lwt + smoke, binomial('{link}'), d)",
            ["low ~ lwt + smoke", "--family=binomial", f"--link={link}"],
        )
        for link in ("probit", "cloglog")
    },
    "gamma": (
        "d <- cats; m <- glm(Hwt ~ Bwt + Sex, Gamma('log'), d)",
        ["Hwt ~ Bwt + Sex", "--family=gamma"],
    ),
    "offset": (
        "d <- Insurance; d$Group <- as.integer(d$Group);"
        "m <- glm(Claims ~ Group + offset(log(Holders)), poisson, d)",
        ["Claims ~ Group + offset(log(Holders))", "--family=poisson"],
    ),
    "zeroinfl poisson": (
        f"d <- bioChemists; m <- zeroinfl({ARTICLES} | 1, d)",
        [ARTICLES, "--family=poisson", "--zero-inflated"],
    ),
    "zeroinfl negbinomial": (
        "d <- bioChemists; d$art <- 3 * d$art * (1:915 %% 3 > 0) + (d$art > 0) * (1:915 %% 3);"
        f"m <- zeroinfl({ARTICLES} | 1, d, dist = 'negbin')",
        [ARTICLES, "--family=negbinomial", "--zero-inflated"],
    ),
}
# R's names for the other parameters: ours, and the function of it that R estimates.
OTHERS = {
    "(Intercept)": ("Intercept", np.asarray),
    "zero_(Intercept)": ("zi", lambda share: np.log(share / (1 - share))),
    "Low|Medium": ("cut[Low|Medium]", np.asarray),
    "Medium|High": ("cut[Medium|High]", np.asarray),
}
SCRIPT = """{}
write.csv(d, 'data.csv', row.names = FALSE)
estimates <- c(coef(m), m$zeta, if (inherits(m, 'survreg')) log(m$scale))[1:nrow(vcov(m))]
write.csv(cbind(sd = sqrt(diag(vcov(m))), estimates), 'fit.csv')"""


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_the_posterior_is_about_rs_estimate(name, tmp_path, capsys):
    """They differ by the posterior's skewness, which at these sizes is up to a third of an sd."""
    script, words = CASES[name]
    in_r("survival MASS pscl", SCRIPT.format(script), tmp_path)
    wide = ["--prior", "Intercept=normal(0, 1000)", "--prior", "coefficients=normal(0, 100)"]
    flags = [*wide, "--seed", 1, "--out", tmp_path / "run"]
    assert run(capsys, "regress", tmp_path / "data.csv", *words, *flags)[0] == 0
    fit = bc.load(tmp_path / "run")
    assert fit.verdict == "verified"
    ours = {n.replace("[", "").replace("]", ""): (n, np.asarray) for n in fit.mcmc} | OTHERS
    sigma = "sigma" in fit.mcmc
    ours["Log(scale)"] = ("sigma", np.log) if sigma else ("shape", lambda shape: -np.log(shape))
    for label, (sd, estimate) in pd.read_csv(tmp_path / "fit.csv", index_col=0).iterrows():
        own, function = ours[label.removeprefix("count_")]
        draws = function(fit.chains(own))
        assert abs(np.median(draws) - estimate) < sd / 3, label
        assert draws.std() == pytest.approx(sd, rel=0.12), label
