# JAGS, MCMCpack and rstanarm. Usage: Rscript r_peers.R PEER FOLDER [once]
arguments <- commandArgs(TRUE)
peer <- arguments[1]
folder <- arguments[2]
suppressMessages(library(c(jags = "rjags", mcmcpack = "MCMCpack", rstanarm = "rstanarm")[[peer]],
                         character.only = TRUE))
job <- jsonlite::read_json(file.path(folder, "job.json"), simplifyVector = TRUE)
table <- read.csv(file.path(folder, "data.csv"))
columns <- unlist(job$columns)
cores <- min(parallel::detectCores(), 4)
each_chain <- function(run) parallel::mclapply(1:4, run, mc.cores = cores)

# Each returns a list of four matrices (draw, parameter), in bayescheck's order.
by_jags <- function(seed) {
  load.module("glm", quiet = TRUE)
  data <- c(as.list(table[setdiff(names(table), columns)]), n = nrow(table))
  if (length(columns)) data$X <- as.matrix(table[columns])
  tiny <- job$rows <= 100
  draws <- if (tiny) 10000 else if (job$large) 500 else 2500
  chains <- function(numbers) {
    inits <- lapply(numbers, function(k) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 4 * seed + k))
    model <- jags.model(file.path(folder, "model.jags"), data, inits, length(numbers), 100, quiet = TRUE)
    update(model, 100, progress.bar = "none")
    lapply(coda.samples(model, job$monitor, draws, progress.bar = "none"), function(chain) {
      as.matrix(chain)[, order(match(sub("\\[.*", "", colnames(chain)), job$monitor)), drop = FALSE]
    })
  }
  # Forking costs more than a rate takes.
  if (job$family == "rate") return(chains(1:4))
  unlist(parallel::mclapply(split(1:4, 1:cores), chains, mc.cores = cores), recursive = FALSE)
}

by_mcmcpack <- function(seed) {
  precision <- diag(c(1e-4, rep(0.16, length(columns))))
  formula <- as.formula(job$formula)
  each_chain(function(k) {
    if (job$family == "normal") {
      chain <- MCMCregress(formula, table, 100, 2000, B0 = precision, c0 = 0.02, d0 = 0.02, seed = 4 * seed + k)
      return(cbind(chain[, -ncol(chain)], sqrt(chain[, ncol(chain)])))
    }
    # 2.38 / sqrt(d) is the best scale for a random walk.
    as.matrix(MCMClogit(formula, table, 500, if (job$rows > 1e4) 5000 else 20000, B0 = precision,
                        tune = 2.38 / sqrt(ncol(precision)), seed = 4 * seed + k))
  })
}

by_rstanarm <- function(seed) {
  formula <- paste(job$formula, if (job$family == "poisson") "+ offset(log(exposure))")
  family <- list(normal = gaussian(), logistic = binomial(), poisson = poisson())[[job$family]]
  grouped <- length(job$groups) > 0
  fit <- do.call(if (grouped) stan_glmer else stan_glm, c(if (!grouped) list(mean_PPD = FALSE), list(
    as.formula(formula), data = table, family = family, prior = normal(0, 2.5), prior_intercept = normal(0, 100),
    chains = 4, cores = cores, warmup = 400, iter = 1400, adapt_delta = 0.8,
    refresh = 0, seed = seed
  )))
  draws <- as.array(fit)
  names <- dimnames(draws)[[3]]
  variances <- startsWith(names, "Sigma[")
  draws[, , variances] <- sqrt(draws[, , variances])
  lapply(1:4, function(k) draws[, k, order(startsWith(names, "b["))])
}

spent <- 0
for (run in 1:5) {
  began <- Sys.time()
  chains <- suppressWarnings(get(paste0("by_", peer))(run))
  seconds <- as.numeric(Sys.time() - began, units = "secs")
  if (length(arguments) > 2) {
    print(summary(mcmc.list(lapply(chains, mcmc))))
    break
  }
  writeBin(as.numeric(unlist(lapply(chains, t))), file.path(folder, paste0("draws-", run)))
  cat("RUN", run, seconds, nrow(chains[[1]]), "\n")
  if ((spent <- spent + seconds) > 8) break
}
