# Writes objects.RData and metadata.rds: tables beside, or holding, objects that rdata cannot parse.
# It needs the S7 package.
survey <- data.frame(x = c(1, 2, 3, 5), y = c(2, 1, 4, 4))
survey$dose <- addNA(factor(c("low", NA, "high", "low"), c("low", "high"), ordered = TRUE))
survey$sex <- structure(
  c("m", "x", "f", "r"), labels = c(Female = "f", Male = "m", Refused = "r", Lost = "x"),
  na_values = "x", class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "character")
)
model <- glm(y ~ x, data = data.frame(x = 1:20, y = sin(1:20)))
bytes <- structure(as.raw(1:5), note = "raw")
environments <- list(.BaseNamespaceEnv, as.environment("package:stats"))
nested <- data.frame(a = 1:2)
nested$b <- matrix(1:4, 2)
save(model, bytes, environments, nested, survey, file = "objects.RData", compress = "xz")

# haven 2.6 attaches an S7 object from its namespace to the table and to each column.
Metadata <- S7::new_class("Metadata", properties = list(created = S7::class_POSIXct))
metadata <- Metadata(created = as.POSIXct("2024-01-01", tz = "UTC"))
attr(metadata, "base") <- .BaseNamespaceEnv
survey[] <- lapply(survey, `attr<-`, "haven_meta", metadata)
attr(survey, "haven_meta") <- metadata
saveRDS(survey, "metadata.rds", compress = "xz")
