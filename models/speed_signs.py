"""Speeds before and after a sign goes up, where each site has its own level and its own change."""

import numpy as np
import pymc as pm


def model(speed, cars, squares, after, sign, site) -> pm.Model:
    """A row is one visit to a site: the mean speed of so many cars. Sites are numbered from 1.

    `squares` is the sum of squares about those means, which is all else that the cars tell.
    With two effects, LKJ(2) is Beta(2, 2) on (1 + cor) / 2.
    """
    after, sign, place = np.asarray(after), np.asarray(sign), np.asarray(site, int) - 1
    with pm.Model(coords={"site": 1 + np.arange(place.max() + 1), "term": [1, 2, 3]}) as signs:
        mean = pm.Normal("mean", mu=30, sigma=20)
        b = pm.Normal("b", mu=0, sigma=10, dims="term")
        sigma = pm.HalfNormal("sigma", sigma=10)
        sd_level = pm.HalfNormal("sd_level", sigma=10)
        sd_change = pm.HalfNormal("sd_change", sigma=10)
        cor = pm.Deterministic("cor", 2 * pm.Beta("share", alpha=2, beta=2) - 1)
        level = pm.Normal("level", mu=0, sigma=sd_level, dims="site")
        expected, left = cor * sd_change / sd_level * level, sd_change * pm.math.sqrt(1 - cor**2)
        change = pm.Normal("change", mu=expected, sigma=left, dims="site")
        fixed = mean + b[0] * after + b[1] * sign + b[2] * after * sign
        mu = fixed + level[place] + change[place] * after
        pm.Normal("speed", mu=mu, sigma=sigma / np.sqrt(cars), observed=np.asarray(speed))
        freedom = np.sum(cars) - len(cars)
        pm.Gamma("squares", alpha=freedom / 2, beta=1 / (2 * sigma**2), observed=squares)
    return signs
