# Times glmnet inside R. `race.Server` describes the requests.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)  # or it would end a path early
for (family in c("gaussian", "binomial")) for (sparse in c(FALSE, TRUE)) {  # loads what a first call needs
  X <- matrix(sin(1:120), 40)
  as.matrix(glmnet(if (sparse) Matrix(X, sparse = TRUE) else X, 1:40 %% 2, family, lambda = 0.01)$beta)
}

doubles <- function(folder, name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}

timed <- function(folder, X, meta, variant, tol, budget) {
  y <- doubles(folder, "y")
  lams <- doubles(folder, "lams")
  type <- switch(variant, gram = "covariance", plain = "naive", if (ncol(X) < 500) "covariance" else "naive")
  limits <- list(thresh = if (tol > 0) tol else 1e-7, maxit = 1e8)
  if (packageVersion("glmnet") >= "5") limits <- list(control = limits)
  arguments <- c(limits, list(x = quote(X), y = quote(y), family = if (meta[3]) "binomial" else "gaussian",
                              lambda = lams, standardize = FALSE, intercept = meta[4] == 1, type.gaussian = type))
  times <- c()
  while (length(times) == 0 || (sum(times) < budget && length(times) < 200)) {
    start <- Sys.time()
    fit <- do.call("glmnet", arguments)
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  writeBin(as.vector(rbind(as.matrix(fit$beta), fit$a0)), file.path(folder, "answer"))
  min(times)
}

timed <- compiler::cmpfun(timed)
cat(format(packageVersion("glmnet")), "\n", sep = "")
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
  seconds <- parallel::mccollect(child, wait = FALSE, timeout = numbers[3] + 2 * numbers[2])[[1]]
  if (is.null(seconds)) {
    tools::pskill(child$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(child))
  }
  cat(if (is.null(seconds)) Inf else if (is.numeric(seconds)) seconds else NaN, "\n")
  flush(stdout())
}
