# shellcheck shell=bash disable=SC2034
# What the launch scripts share. Each takes its own options, then `--`, then the flags of rlf.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
dry_run=false

fail() {
  echo "$(basename "$0"): error: $*" >&2
  exit 1
}

# Prints the comment at the top of the calling script.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

# The arguments as text that a shell reads back as the same words.
quoted() {
  local text
  printf -v text '%q ' "$@"
  printf '%s' "${text% }"
}

run() {
  if $dry_run; then
    printf '%s\n' "$(quoted "$@")"
  else
    "$@"
  fi
}

# parse "name=  switch" "$@" sets $name from --name=VALUE, $switch from --switch, and $rlf_flags.
# Its own variables begin with an underscore, since a local would hide an option of that name.
parse() {
  local _known=" $1 dry_run " _option
  shift
  while (($#)) && [[ $1 != -- ]]; do
    _option=${1%%=*}
    _option=${_option#--}
    _option=${_option//-/_}
    if [[ $1 == -h || $1 == --help ]]; then
      usage
      exit 0
    elif [[ $1 == --*=* && $_known == *" $_option= "* ]]; then
      printf -v "$_option" '%s' "${1#*=}"
    elif [[ $1 == --* && $1 != *=* && $_known == *" $_option "* ]]; then
      printf -v "$_option" true
    else
      fail "unknown option $1; values go as --name=VALUE, and rlf's flags after --"
    fi
    shift
  done
  (($# > 1)) || fail "give rlf's flags after --, as in: -- --config=so2_brdf"
  rlf_flags=("${@:2}")
}

require_count() {
  [[ $2 =~ ^[1-9][0-9]*$ ]] || fail "$1 must be a whole number above 0, got '$2'"
}
