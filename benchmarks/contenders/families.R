# The twins of families.py, by JAGS with its glm module. Usage: Rscript families.R FOLDER
suppressMessages(library(rjags))
load.module("glm", quiet = TRUE)
folder <- commandArgs(TRUE)[1]
job <- jsonlite::read_json(file.path(folder, "job.json"), simplifyVector = TRUE)
data <- as.list(read.csv(file.path(folder, "data.csv")))
if (!is.null(data$event)) data <- c(data, list(seen = which(data$event == 1), running = which(data$event == 0)))
draws <- if (length(data$y) < 5000) 2500 else 100
start <- list(shape = 1, sigma = 1, z = rep(1, length(data$y)))
start <- start[c(intersect(names(start), job$monitor), if ("zi" %in% job$monitor) "z")]

spent <- 0
for (run in 1:5) {
  began <- Sys.time()
  chains <- unlist(recursive = FALSE, parallel::mclapply(list(1:2, 3:4), mc.cores = 2, function(numbers) {
    inits <- lapply(numbers, function(k) c(start, .RNG.name = "base::Mersenne-Twister", .RNG.seed = 4 * run + k))
    model <- jags.model(textConnection(job$text), data, inits, 2, min(draws / 2, 200), quiet = TRUE)
    coda.samples(model, job$monitor, draws, progress.bar = "none")
  }))
  seconds <- as.numeric(Sys.time() - began, units = "secs")
  writeBin(unlist(lapply(chains, function(chain) as.numeric(t(chain)))), file.path(folder, paste0("draws-", run)))
  cat("RUN", run, seconds, draws, "\n")
  if ((spent <- spent + seconds) > 8) break
}
