"""One small model for each construct of the language: its text, its data, and JAGS's start."""

import numpy as np

NA = np.nan
Y = [1.2, 0.4, 2.9, 1.7, -0.3, 2.2]
SERIES = np.sin(np.arange(30) / 3).round(2)

EXAMPLES = {
    "any order": (
        """model { for (i in 1:length(y)) { y[i] ~ dnorm(mu.all, tau_y); }  /* a
        comment */ tau_y = 1 / s^2; s ~ dexp(rate)  # another
        rate <- 2 * half; half <- 0.5; mu.all ~ dnorm(0, 1.0E-2) }""",
        {"y": Y},
    ),
    "var and data blocks": (
        """var z[D[1], 2], m[2], T;
        data { for (i in 1:D[1]) { z[i, ] <- sqrt(y[i, ]) } }
        model { for (j in 1:2) { m[j] ~ dnorm(0, 1)
        for (i in 1:D[1]) { z[i, j] ~ dnorm(m[j], T) } }
        T ~ dgamma(2, 1) }""",
        {"y": [[1, 2], [3, 4], [5, 6]], "D": [3, 2]},
    ),
    "nested indices": (
        """model { for (i in 1:6) { y[i] ~ dnorm(a[region[town[i]]] + b[7 - i, 2], 1) }
        for (r in 1:2) { a[r] ~ dnorm(0, 1); for (i in 1:6) { b[i, r] ~ dnorm(r, i) } } }""",
        {"y": Y, "town": [1, 3, 2, 3, 1, 2], "region": [2, 1, 2]},
    ),
    "pieces": (
        """model { a[1] <- 0; a[4] <- -sum(a[1:3]); for (k in 2:3) { a[k] ~ dnorm(0, 1) }
        a[6] ~ dexp(1); for (i in 1:6) { y[i] ~ dnorm(a[g[i]], 2) } }""",
        {"y": Y, "g": [1, 2, 3, 4, 6, 4]},
    ),
    "ragged loops and ranges": (
        """model { for (g in 1:3) { for (i in first[g]:last[g]) { y[i] ~ dnorm(sum(b[1:g]), 1) }
        b[g] ~ dnorm(mean(y0[1:g]), 1); k[g] ~ dcat(w[1:(g + 1)]) }
        for (j in c(1, 2, 4, 3)) { w[j] ~ dgamma(j, 1) } }""",
        {"y": Y, "y0": Y, "first": [1, 3, 3], "last": [2, 2, 6], "k": [2, 1, 4]},
    ),
    "running sums": (
        """model { for (t in 1:30) { e[t] ~ dnorm(0, 9); f[t, 1] <- 1; f[t, 2] <- e[t]^2
        y[t] ~ dnorm(sum(e[1:t]) + sum(f[t:30, 2]), 1) } }""",
        {"y": SERIES},
    ),
    "links": (
        """model { b ~ dnorm(0, 1); for (i in 1:3) {
        logit(p[1, i]) <- b * i; probit(p[2, i]) <- b * i; cloglog(p[3, i]) <- b / i
        log(m[i]) <- b + i; c[i] ~ dpois(m[i])
        for (j in 1:3) { y[j, i] ~ dbin(p[j, i], 4) } } }""",
        {"y": [[1, 2, 3], [0, 4, 2], [3, 3, 1]], "c": [2, 9, 20]},
    ),
    "matrix products": (
        """model { b[1:2] ~ dmnorm(c(0, 0), P); mu <- X %*% b; for (i in 1:3) {
        y[i] ~ dnorm(mu[i] + inprod(X[i, ], b) + X[i, ] %*% P %*% b, 1)
        v[i, 1:2] ~ dmnorm(P %*% X[i, ] * b, P) } }""",
        {"y": Y[:3], "X": [[1, 2], [1, -1], [1, 0.5]], "P": [[2, 1], [1, 3]]},
    ),
    "arrays of one element": (
        """model { for (i in 1:1) { b[i] ~ dnorm(0, 1); y[i] ~ dnorm(inprod(x[i, ], b[]), s[1]) }
        s ~ dexp(1) }""",
        {"y": [1.5], "x": [[2.0]]},
    ),
    "missing data": (
        """model { b ~ dnorm(0, 1); for (i in 1:4) { x[i] ~ dnorm(0, 1); y[i] ~ dnorm(b * x[i], 1)
        k[i] ~ dpois(exp(b)) } }""",
        {"x": [1, NA, 2, NA], "y": [NA, 1, 2, NA], "k": [1, NA, 0, 3]},
    ),
    "hierarchy": (
        """model { m ~ dnorm(0, 1); t ~ dgamma(2, 2)
        for (i in 1:6) { a[i] ~ dnorm(m, t); y[i] ~ dnorm(a[i], 1)
        again[i] ~ dnorm(a[i], 1) } }""",
        {"y": Y},
    ),
    "I with fixed parameters": ("model { s ~ dnorm(1, 1) I(0, ); y ~ dnorm(0, s) }", {"y": 1}),
    "ordered by truncation": (
        """model { c[1] ~ dnorm(0, 1); for (k in 2:4) { c[k] ~ dnorm(0, 1) T(c[k - 1], ) }
        y ~ dnorm(c[4] + c[2], 1) }""",
        {"y": 1},
    ),
    "ordered by sort": (
        """model { for (k in 1:2) { c0[k] ~ dnorm(0, 1); q[k] <- ilogit(c[k]) } c[1:2] <- sort(c0)
        for (i in 1:4) { y[i] ~ dcat(c(q[1], q[2] - q[1], 1 - q[2])) } }""",
        {"y": [1, 2, 3, 2]},
        {"c0": [-1, 1]},
    ),
    "random walk": (
        """model { x[1] ~ dnorm(0, 1); s[1] ~ dexp(1); r ~ dunif(-1, 1)
        for (t in 2:30) { m[t] <- r * x[t - 1]; x[t] ~ dnorm(m[t], 4)
        s[t] ~ dgamma(9, 9 / s[t - 1]) }
        for (t in 1:30) { y[t] ~ dnorm(x[t], s[t]) } }""",
        {"y": SERIES},
    ),
    "autoregression with gaps": (
        "model { r ~ dunif(-1, 1); for (t in 2:6) { y[t] ~ dnorm(r * y[t - 1], 1) } }",
        {"y": [1, NA, NA, 0.5, 0.2, NA]},
    ),
    "vector random walk": (
        """model { x[1, 1:2] ~ dmnorm(c(0, 0), P)
        for (t in 2:4) { x[t, 1:2] ~ dmnorm(x[t - 1, ], P); y[t] ~ dnorm(x[t, 2], 1) } }""",
        {"y": [NA, 1, 2, 0], "P": [[2, 1], [1, 3]]},
    ),
    "hidden Markov chain": (
        """model { z[1] ~ dcat(c(1, 1)); for (t in 2:6) { z[t] ~ dcat(P[z[t - 1], ]) }
        for (t in 1:6) { y[t] ~ dnorm(m[z[t]], 1) } m[1] <- 0; m[2] ~ dnorm(2, 1) }""",
        {"y": Y, "P": [[0.9, 0.1], [0.3, 0.7]]},
    ),
    "population counts": (
        """model { N[1] ~ dpois(9); r ~ dgamma(9, 9); for (t in 2:4) { N[t] ~ dpois(r * N[t - 1]) }
        for (t in 1:4) { y[t] ~ dbin(0.5, N[t]) } }""",
        {"y": [4, 21, 6, 30]},
        {"N": [40, 40, 40, 40]},
    ),
    "short recursion": (
        """model { r ~ dbeta(2, 2); m[1] <- 2 * r; for (t in 2:6) { m[t] <- m[t - 1] * r + 1 }
        for (t in 1:6) { y[t] ~ dnorm(m[t], 1) } }""",
        {"y": Y},
    ),
    "long recursion": (
        """model { a ~ dunif(-0.5, 0.5); e[1] <- 0; e[2] ~ dnorm(0, 1); v[2] <- 1
        for (t in 3:30) { m[t] <- a * e[t - 1] + 0.2 * e[t - 2]; e[t] <- y[t] - m[t]
        v[t] <- exp(0.5 * log(v[t - 1]) + e[t - 1]^2); y[t] ~ dnorm(m[t], 1 / v[t]) } }""",
        {"y": SERIES},
    ),
    "long recursion of vectors": (
        """model { r ~ dbeta(2, 2); for (i in 1:2) { n[i, 1, 1:2] <- c(r, i)
        for (t in 2:(12 + i)) { n[i, t, 1:2] <- r * L %*% n[i, t - 1, ]; y[t + 13 * (i - 1)] ~
        dnorm(n[i, t, 1], 1) } } }""",
        {"y": SERIES, "L": [[0.5, 1.5], [0.4, 0]]},
    ),
    "recursion on data": (
        """model { c[1] <- 0; for (t in 2:30) { c[t] <- c[t - 1] + y[t] } m ~ dnorm(c[30], 1) }""",
        {"y": SERIES},
    ),
    "mixture": (
        """model { w[1:3] ~ ddirch(c(1, 2, 3)); for (k in 1:3) { m[k] ~ dnorm(k, 1) }
        for (i in 1:6) { z[i] ~ dcat(w); y[i] ~ dnorm(m[z[i]], z[i]) } }""",
        {"y": Y, "z": [1, NA, NA, NA, 3, NA]},
    ),
    "occupancy": (
        """model { psi ~ dbeta(1, 1); p ~ dbeta(1, 1); total <- sum(z)
        for (i in 1:3) { z[i] ~ dbern(psi); for (j in 1:2) { y[i, j] ~ dbern(z[i] * p) } } }""",
        {"y": [[0, 0], [1, 0], [0, NA]]},
        {"z": [1, 1, 1]},
    ),
    "variable selection": (
        """model { for (k in 1:2) { on[k] ~ dbern(0.5); b[k] ~ dnorm(0, 1) }
        for (i in 1:3) { y[i] ~ dnorm(inprod(X[i, ], on * b), 1) } }""",
        {"y": Y[:3], "X": [[1, 2], [1, -1], [1, 0.5]]},
    ),
    "change point": (
        """model { k ~ dcat(rep(1, 30)); m[1] ~ dnorm(0, 1); m[2] ~ dnorm(0, 1)
        for (t in 1:30) { y[t] ~ dnorm(m[1 + step(t - k - 0.5)], 4) } }""",
        {"y": SERIES},
    ),
    "structural zeros": (
        """model { for (j in 1:3) { p[j, 1:3] ~ ddirch(a[j, ]); y[j, ] ~ dmulti(p[j, ], 4) } }""",
        {"a": [[2, 0, 0], [2, 0, 3], [2, 2, 2]], "y": [[4, 0, 0], [1, 0, 3], [1, 1, 2]]},
    ),
    "constraint": (
        """model { a ~ dnorm(1, 1); b ~ dnorm(0, 1); one ~ dinterval(a - b, 0)
        class ~ dinterval(a, c(0, 1)) }""",
        {"one": 1},
    ),
    "censoring": (
        """model { r ~ dgamma(2, 2); for (i in 1:5) { t[i] ~ dweib(1.5, r); n[i] ~ dpois(3 * r)
        side[i] ~ dinterval(t[i], cut[i, ]); above[i] ~ dinterval(n[i], 2) }
        y ~ dnorm(t[2], 1) }""",
        {
            "t": [1.5, NA, NA, NA, NA],
            "cut": [[1, 2], [1, 2], [0.5, 1], [1, 3], [1, 2]],
            "side": [1, 0, 1, 2, 2],
            "above": [0, 1, 1, 0, 1],
            "y": 1,
        },
        {"t": [NA, 0.5, 0.7, 4, 3], "n": [1, 3, 3, 2, 5]},
    ),
}

# Data for each pair of files in models/.
rng = np.random.default_rng(0)
x, X = rng.normal(size=30), rng.normal(size=(60, 2))
TWINS = {
    "earthquakes": {"y": rng.exponential(0.6, 20)},
    "earthquake_totals": {"n": 100, "total": 63.09},
    "proportion": {"successes": 17, "trials": 24, "a": 5, "b": 3},
    "linear": {"x": x, "y": 1 + 2 * x + rng.normal(size=30)},
    "logistic": {"X": X, "y": rng.binomial(1, 1 / (1 + np.exp(-X @ [1, -1])))},
    "poisson": {"x": x, "y": rng.poisson(np.exp(1 + x / 2)), "exposure": rng.uniform(1, 2, 30)},
    "eight_schools": {
        "y": [28, 8, -3, 7, -1, 1, 18, 12],
        "sigma": [15, 10, 16, 11, 9, 11, 10, 18],
    },
    "melanoma": {
        "years": np.linspace(0.2, 6, 30) * np.exp(x / 2),
        "died": 1 * (np.arange(30) % 3 > 0),
        "ulcer": np.arange(30) % 2,
        "log_thickness": x,
    },
    "speed_signs": {
        "speed": rng.normal(35, 3, 24),
        "cars": 4 + np.arange(24) % 3,
        "squares": 850.0,
        "after": np.arange(24) % 2,
        "sign": np.arange(24) // 12,
        "site": 1 + np.arange(24) // 2,
    },
}
