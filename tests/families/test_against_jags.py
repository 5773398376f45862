"""Each family's built-in regression, against real JAGS on its twin with the same priors."""

import numpy as np
import pytest
from jags.oracle import assert_same_posterior, needs_jags

import bayescheck as bc
from benchmarks.contenders.ours import in_family
from benchmarks.families import TWINS
from benchmarks.real_jags import run_jags


@needs_jags
@pytest.mark.parametrize("name", TWINS)
def test_real_jags_agrees_with_the_family(name):
    job, table = TWINS[name].job(), TWINS[name].table(80)
    data = table.to_dict("list")
    inits = {scale: 1 for scale in ("shape", "sigma") if scale in job["monitor"]}
    inits |= {"z": np.ones(80)} if "zi" in job["monitor"] else {}
    if "event" in table:
        data["seen"], data["running"] = (1 + np.flatnonzero(table["event"] == e) for e in (1, 0))
    theirs = run_jags(job["text"], data, job["monitor"], draws=10_000, warmup=1000, inits=inits)[0]
    fit = bc.fit(in_family(job, table), seed=1)
    assert fit.verdict == "verified"
    model = fit.problem.model
    ours = np.moveaxis(model.head(fit.draws.pooled).reshape(fit.draws.values.shape), -1, 0)
    assert_same_posterior(dict(zip(theirs, ours, strict=True)), theirs)
