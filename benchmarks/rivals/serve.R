# Times glmnet or quantreg, as the argument says, inside R. `race.Server` describes the requests.
package <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(package, character.only = TRUE))
if (package == "glmnet") {
  glmnet.control(fdev = 0, devmax = 1)  # or it would end a path early
  for (family in c("gaussian", "binomial", "poisson")) for (sparse in c(FALSE, TRUE)) {  # loads what a call needs
    X <- matrix(sin(1:120), 40)
    as.matrix(glmnet(if (sparse) Matrix(X, sparse = TRUE) else X, 1:40 %% 2, family, lambda = 0.01)$beta)
  }
}

doubles <- function(folder, name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}

# Each of these gives `run`, which is timed, and `read`, which makes a column for each lam of its result.
by_glmnet <- function(X, y, lams, family, intercept, variant, tol) {
  type <- switch(variant, gram = "covariance", plain = "naive", if (ncol(X) < 500) "covariance" else "naive")
  limits <- list(thresh = if (tol > 0) tol else 1e-7, maxit = 1e8)
  if (packageVersion("glmnet") >= "5") limits <- list(control = limits)
  arguments <- c(limits, list(x = quote(X), y = quote(y), family = family, lambda = lams, standardize = FALSE,
                              intercept = intercept, type.gaussian = type))
  if (family == "cox") {
    y <- matrix(y, ncol = 2, dimnames = list(NULL, c("time", "status")))
    arguments$intercept <- NULL
  }
  read <- function(fit) rbind(as.matrix(fit$beta), if (family == "cox") 0 else fit$a0)
  if (family %in% c("mgaussian", "multinomial")) {
    y <- matrix(y, nrow = nrow(X))
    read <- function(fit) do.call(rbind, lapply(seq_along(fit$beta), function(k) rbind(as.matrix(fit$beta[[k]]), fit$a0[k, ])))
  }
  list(run = function() do.call("glmnet", arguments), read = read)
}

# The median. Its penalty is lambda |b| / 2 on the summed loss, and its first column is the intercept.
by_quantreg <- function(X, y, lams, family, intercept, variant, tol) {
  one <- function(lam, design) rq.fit.lasso(design, y, 0.5, 2 * length(y) * lam, eps = tol)$coefficients
  list(run = function() sapply(lams, one, cbind(1, X)), read = function(b) rbind(b[-1, , drop = FALSE], b[1, ]))
}

timed <- function(folder, X, meta, variant, tol, budget) {
  family <- readLines(file.path(folder, "terms"))[1]
  peer <- switch(package, glmnet = by_glmnet, quantreg = by_quantreg)
  work <- peer(X, doubles(folder, "y"), doubles(folder, "lams"), family, meta[4] == 1, variant, tol)
  times <- c()
  while (length(times) == 0 || (sum(times) < budget && length(times) < 200)) {
    used <- sum(proc.time()[1:2])
    start <- Sys.time()
    fit <- work$run()
    # R counts processor time in whole milliseconds, so the wall clock is the closer bound on a short run.
    times <- c(times, min(as.numeric(Sys.time() - start, units = "secs"), sum(proc.time()[1:2]) - used + 0.002))
  }
  writeBin(as.vector(work$read(fit)), file.path(folder, "answer"))
  min(times)
}

# The child's reply, or NULL once it has used this many seconds of processor time, by Linux's account.
collect <- function(child, limit) {
  repeat {
    reply <- parallel::mccollect(child, wait = FALSE, timeout = 0.02)
    if (!is.null(reply)) return(if (is.null(reply[[1]])) NaN else reply[[1]])
    ticks <- scan(sprintf("/proc/%d/stat", child$pid), "", quiet = TRUE)[14:15]
    if (sum(as.numeric(ticks)) / 100 > limit) return(NULL)
  }
}

timed <- compiler::cmpfun(timed)
cat(format(packageVersion(package)), "\n", sep = "")
requests <- file("stdin", "r")
loaded <- ""
while (length(line <- readLines(requests, 1))) {
  request <- strsplit(line, "\t")[[1]]
  folder <- request[1]
  numbers <- as.numeric(request[3:5])
  if (folder != loaded) {
    meta <- doubles(folder, "meta")
    X <- if (meta[5]) {
      sparseMatrix(i = doubles(folder, "indices") + 1, p = doubles(folder, "indptr"), x = doubles(folder, "X"),
                   dims = meta[1:2])
    } else {
      matrix(doubles(folder, "X"), meta[1])
    }
    loaded <- folder
  }
  child <- parallel::mcparallel(timed(folder, X, meta, request[2], numbers[1], numbers[2]), silent = TRUE)
  seconds <- collect(child, numbers[3] + 2 * numbers[2] + 0.1)  # a fork and its output cost about 0.1 s
  if (is.null(seconds)) {
    tools::pskill(child$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(child))
  }
  cat(if (is.null(seconds)) Inf else if (is.numeric(seconds)) seconds else NaN, "\n")
  flush(stdout())
}
