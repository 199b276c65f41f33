# Reads a user's OpenCL C, and what its kernels take.

# Text from a file or a character vector, without comments but with its lines where they were.
read_source <- function(source) {
  if (!is.character(source) || length(source) == 0 || anyNA(source)) {
    abort("argument", "`source` must be OpenCL C text, or the path of a file.")
  }
  is_path <- length(source) == 1 && !grepl("{", source, fixed = TRUE, useBytes = TRUE)
  if (is_path && !utils::file_test("-f", source)) {
    abort("argument", "There is no file \"", source, "\".")
  }
  bytes <- if (is_path) {
    readBin(source, "raw", file.size(source))
  } else {
    charToRaw(paste(source, collapse = "\n"))
  }

  text <- gsub("\r\n?", "\n", rawToChar(ascii_of(bytes)))
  strings_and_comments <- "(?s)\"(\\\\.|[^\"\\\\\n])*\"|//(\\\\\n|[^\n])*|/\\*.*?\\*/"
  pieces <- gregexpr(strings_and_comments, text, perl = TRUE)
  regmatches(text, pieces) <- lapply(regmatches(text, pieces), function(piece) {
    ifelse(startsWith(piece, "/"), paste0(" ", gsub("[^\n]", "", piece)), piece)
  })
  text
}

# Code is ASCII, so marks of byte order and the letters of any code page become blanks.
ascii_of <- function(bytes) {
  is_wide <- paste(bytes[1:2], collapse = "") %in% c("fffe", "feff")
  if (is_wide) {
    bytes <- iconv(list(bytes), "UTF-16", "UTF-8", sub = " ", toRaw = TRUE)[[1]]
  }
  # Ctrl-Z ends a file in some editors.
  replace(bytes, bytes > 0x7e | bytes == 0 | bytes == 0x1a, charToRaw(" "))
}

all_matches <- function(text, pattern) {
  regmatches(text, gregexec(pattern, text, perl = TRUE))[[1]]
}

# The text of each kernel's parameters, by its name.
kernels_in <- function(text) {
  text <- gsub("__attribute__\\s*(\\((?:[^()]|(?1))*\\))", " ", text, perl = TRUE)
  found <- all_matches(text, "\\b(?:__)?kernel\\s+void\\s+(\\w+)\\s*\\(([^)]*)\\)")
  if (length(found) == 0) character() else `names<-`(found[3, ], found[2, ])
}

# Those that the source uses without first asking whether they are there.
extensions_of <- function(text) {
  mentions <- table(c(all_matches(text, "\\bcl_\\w+")))
  enabled <- all_matches(text, "OPENCL\\s+EXTENSION\\s+(cl_\\w+)\\s*:\\s*enable")
  enabled <- if (length(enabled) > 0) enabled[2, ]
  uses_doubles <- grepl("\\bdouble\\d*\\b", text, perl = TRUE)
  unique(c(enabled[mentions[enabled] == 1], if (uses_doubles) "cl_khr_fp64"))
}

# Follows `typedef float real;` and `#define real float`.
resolve_type <- function(words, text) {
  typedefs <- all_matches(text, "\\btypedef\\s+([\\w ]+?)\\s+(\\w+)\\s*;")
  macros <- all_matches(text, "(?m)#\\s*define\\s+(\\w+)[ \t]+([\\w ]+?)[ \t]*$")
  aliases <- c(
    if (length(typedefs) > 0) `names<-`(typedefs[2, ], typedefs[3, ]),
    if (length(macros) > 0) `names<-`(macros[3, ], macros[2, ]),
    unsigned = "uint",
    `unsigned int` = "uint",
    `unsigned long` = "ulong"
  )
  # Which of two definitions holds is known only to the compiler.
  aliases <- aliases[!names(aliases) %in% names(aliases)[duplicated(names(aliases))]]
  follow <- function(type, turn) if (type %in% names(aliases)) aliases[[type]] else type
  Reduce(follow, 1:4, paste(words, collapse = " "))
}

# A parameter's name, its type, and its kind: "in", "out", "local" or "scalar".
read_parameter <- function(declared, text) {
  words <- sub("^__", "", c(all_matches(declared, "\\w+")))
  name <- words[length(words)]
  spaces <- c("global", "constant", "local", "private")
  qualifiers <- c(spaces, "const", "volatile", "restrict", "restrict__")
  type <- resolve_type(setdiff(words[-length(words)], qualifiers), text)
  kind <- if (!grepl("[*[]", declared)) {
    "scalar"
  } else if ("local" %in% words) {
    "local"
  } else if (grepl("(\\b|__)const(ant)?\\b[^*]*[*[]", declared, perl = TRUE)) {
    "in"
  } else {
    "out"
  }
  is_number <- kind %in% c("scalar", "local")
  known <- c("double", "float", "int", if (is_number) c("uint", "long", "ulong"))
  if (!type %in% known) {
    problem <- "The parameter `%s` is of type `%s`, and must be one of %s."
    abort("kernel", sprintf(problem, name, type, toString(known)))
  }
  list(name = name, type = type, kind = kind)
}
