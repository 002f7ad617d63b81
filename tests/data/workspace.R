# Writes workspace.RData: the kinds of column and object that only R itself can save.
survey <- data.frame(
  dose = factor(c("low", "high", NA, "mid"), c("low", "mid", "high"), ordered = TRUE),
  arm = factor(c("b", "a", "a", "b"), c("b", "a")),
  visits = c(1L, NA, 3L, 4L),
  town = c("K\u00f6ln", NA, "Bonn", "Bonn"),
  seen = as.Date("2024-01-01") + 0:3,
  wait = as.difftime(c(1, 2, NA, 4), units = "mins")
)
survey$z <- scale(c(1, 2, 3, 2))
survey$mood <- structure(
  c(3, 9, 1, 2), labels = c(Never = 1, Sometimes = 2, Often = 3), na_values = 9,
  class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")
)
class(survey) <- c("tbl_df", "tbl", "data.frame")
study <- list(counts = matrix(c(1L, NA, 3:6), 3, dimnames = list(NULL, c("a", "b"))), year = 2024)
twice <- function(x) 2 * x
save(survey, study, twice, file = "workspace.RData")
