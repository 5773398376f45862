# Multilevel models by JAGS, rstanarm and lme4. Usage: Rscript multilevel.R PEER FOLDER
# lme4 codes the formula for all of them, so nothing here owes anything to bayescheck.
arguments <- commandArgs(TRUE)
peer <- arguments[1]
folder <- arguments[2]
suppressMessages(library(lme4))
if (peer != "lme4") suppressMessages(library(c(jags = "rjags", rstanarm = "rstanarm")[[peer]], character.only = TRUE))
job <- jsonlite::read_json(file.path(folder, "job.json"), simplifyVector = TRUE)
table <- read.csv(file.path(folder, "data.csv"), stringsAsFactors = TRUE)
formula <- as.formula(job$formula)
family <- list(normal = gaussian(), logistic = binomial(), poisson = poisson())[[job$family]]
y <- table[[all.vars(formula)[1]]]
if (is.factor(y)) y <- as.integer(y) - 1
size <- if (is.null(job$trials)) rep(1, nrow(table)) else table[[job$trials]]
counted <- if (is.null(job$trials)) formula else update(formula, cbind(y, size - y) ~ .)
cores <- min(parallel::detectCores(), 4)

# The effects of term t. An LKJ(2) correlation matrix is built from its partial correlations, which
# have beta distributions (Lewandowski, Kurowicka and Joe, 2009).
effects_text <- function(t, k, groups) {
  text <- if (k == 1) "sd@ ~ dnorm(0, 1 / scale^2) T(0, )
    for (j in 1:J) { u@[j, 1] ~ dnorm(0, 1 / sd@^2) }" else "for (a in 1:K) {
      sd@[a] ~ dnorm(0, 1 / scale^2) T(0, )
      left@[a, 1] <- 1
      for (c in 1:(a - 1)) {
        p@[a, c] ~ dbeta(2 + (K - 1 - c) / 2, 2 + (K - 1 - c) / 2)
        L@[a, c] <- (2 * p@[a, c] - 1) * sqrt(left@[a, c])
        left@[a, c + 1] <- left@[a, c] - L@[a, c]^2
      }
      L@[a, a] <- sqrt(left@[a, a])
      for (c in (a + 1):K) { L@[a, c] <- 0 }
      for (c in 1:K) { S@[a, c] <- sd@[a] * sd@[c] * R@[a, c] }
      for (c in 1:(a - 1)) { cor@[(c - 1) * K - c * (c + 1) / 2 + a] <- R@[a, c] }
    }
    R@ <- L@ %*% t(L@)
    P@ <- inverse(S@)
    for (j in 1:J) { u@[j, 1:K] ~ dmnorm(rep(0, K), P@) }"
  gsub("@", t, gsub("K", k, gsub("J", groups, text)))
}

# Each returns a list of matrices (draw, parameter), one for each chain.
by_jags <- function(seed) {
  load.module("glm", quiet = TRUE)
  data <- list(y = y, X = model.matrix(nobars(formula), table), scale = 2.5 * job$unit)
  if (job$family == "logistic") data$size <- size
  eta <- "inprod(X[i, ], b)"
  lines <- "for (j in 1:length(X[1, ])) { b[j] ~ dnorm(0, 1 / (ifelse(j == 1, 40, 1) * scale)^2) }"
  monitor <- c("b", if (job$family == "normal") "sigma")
  bars <- findbars(formula)
  for (t in seq_along(bars)) {
    z <- data[[paste0("Z", t)]] <- model.matrix(as.formula(call("~", bars[[t]][[2]])), table)
    g <- data[[paste0("g", t)]] <- as.integer(interaction(table[all.vars(bars[[t]][[3]])], drop = TRUE, lex.order = TRUE))
    eta <- paste(eta, gsub("@", t, "+ inprod(Z@[i, ], u@[g@[i], ])"))
    lines <- c(lines, effects_text(t, ncol(z), max(g)))
    monitor <- c(monitor, paste0(c("sd", if (ncol(z) > 1) "cor"), t))
  }
  monitor <- c(monitor, paste0("u", seq_along(bars)))
  likelihood <- c(normal = "y[i] ~ dnorm(%s, 1 / sigma^2)", poisson = "log(m[i]) <- %s; y[i] ~ dpois(m[i])",
                  logistic = "logit(m[i]) <- %s; y[i] ~ dbin(m[i], size[i])")[[job$family]]
  lines <- c(lines, sprintf(paste("for (i in 1:length(y)) {", likelihood, "}"), eta))
  if (job$family == "normal") lines <- c(lines, "sigma ~ dnorm(0, 1 / scale^2) T(0, )")
  text <- paste(c("model {", lines, "}"), collapse = "\n")
  chains <- function(numbers) {
    inits <- lapply(numbers, function(k) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 4 * seed + k))
    model <- jags.model(textConnection(text), data, inits, length(numbers), 100, quiet = TRUE)
    update(model, max(100, job$draws / 20), progress.bar = "none")
    thin <- ceiling(job$draws / 5000)
    lapply(coda.samples(model, monitor, job$draws, thin, progress.bar = "none"), function(chain) {
      as.matrix(chain)[, order(match(sub("\\[.*", "", colnames(chain)), monitor))]
    })
  }
  unlist(parallel::mclapply(split(1:job$chains, 1:min(cores, job$chains)), chains, mc.cores = cores), recursive = FALSE)
}

by_rstanarm <- function(seed) {
  draws <- as.array(stan_glmer(
    counted, table, family, prior = normal(0, 2.5 * job$unit), prior_intercept = normal(0, 100 * job$unit),
    prior_covariance = decov(regularization = 2), chains = 4, cores = cores, warmup = 400, iter = 1400,
    adapt_delta = 0.8, refresh = 0, seed = seed
  ))
  lapply(1:4, function(k) draws[, k, ])
}

by_lme4 <- function(seed) {
  list(t(fixef(if (job$family == "normal") lmer(formula, table) else glmer(counted, table, family))))
}

spent <- 0
for (run in 1:job$runs) {
  began <- Sys.time()
  chains <- suppressWarnings(get(paste0("by_", peer))(run))
  seconds <- as.numeric(Sys.time() - began, units = "secs")
  writeBin(unlist(lapply(chains, function(chain) as.numeric(t(chain)))), file.path(folder, paste0("draws-", run)))
  cat("RUN", run, seconds, nrow(chains[[1]]), "\n")
  if ((spent <- spent + seconds) > 8) break
}
