# Sourced by the other scripts: installs what they lack, from Debian or Ubuntu.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PATH="$PATH:$HOME/.cargo/bin"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}" NOT_CRAN=true
library="$PWD/target/library"
export R_LIBS="$library${R_LIBS:+:$R_LIBS}"
least_rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
sudo=$([ "$(id -u)" = 0 ] || echo sudo)

give_up() {
  echo "$*" >&2
  exit 1
}

apt_get() {
  [ -n "${apt_updated:-}" ] || $sudo apt-get update -qq
  apt_updated=yes
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends "$@"
}

# Takes pairs of a command that succeeds once a need is met, and the package that meets it.
need() {
  local missing=()
  while [ $# -gt 0 ]; do
    eval "$1" >/dev/null 2>&1 || missing+=("$2")
    shift 2
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  command -v apt-get >/dev/null || give_up "Please install what Debian calls: ${missing[*]}"
  echo "Installing ${missing[*]}"
  apt_get install -y "${missing[@]}" >/dev/null
}

need_r_packages() {
  local pairs=() name
  for name in "$@"; do
    pairs+=("Rscript -e 'find.package(\"$name\")'" "${debian_prefix:-r-cran}-$(echo "$name" | tr A-Z a-z)")
  done
  need "${pairs[@]}"
}

is_recent_rust() {
  [ -n "$1" ] && [ "$(printf '%s\n' "$least_rust" "$1" | sort -V | head -n 1)" = "$least_rust" ]
}

has_rust() {
  command -v cargo >/dev/null && is_recent_rust "$(rustc --version 2>/dev/null | cut -d ' ' -f 2)"
}

# A recent Rust is rustc on new releases, rustc-web on older Debian and rustc-1.NN on older Ubuntu.
need_rust() {
  local versioned package
  for versioned in /usr/lib/rust-1.*/bin; do has_rust || PATH="$versioned:$PATH"; done
  has_rust && return
  command -v apt-get >/dev/null || give_up "Please install Rust $least_rust or later: https://rustup.rs"
  apt_get check
  for package in rustc rustc-web $(apt-cache pkgnames rustc-1. | grep -E '^rustc-[0-9.]+$' | sort -rV); do
    if is_recent_rust "$(apt-cache policy "$package" | sed -n 's/ *Candidate: \([0-9][0-9.]*\).*/\1/p')"; then
      local suffix=${package#rustc}
      need false "$package" false "cargo$suffix" false "rustfmt$suffix" false "rust$suffix-clippy"
      PATH="/usr/lib/rust$suffix/bin:/usr/bin:$PATH"
      return
    fi
  done
  give_up "This system packages no Rust $least_rust or later. Please install it: https://rustup.rs"
}

install_oclmatrix() {
  mkdir -p "$library"
  echo "Building oclmatrix; the log is target/install.log"
  R CMD INSTALL --library="$library" . >target/install.log 2>&1 || give_up "$(tail -n 50 target/install.log)"
}

need 'command -v R' r-base-core 'command -v cc' gcc 'command -v make' make \
  'echo "#include <stdio.h>" | cc -E -' libc6-dev
need_rust
