# shellcheck shell=bash disable=SC2034
# What the Action's steps share. WORK is the folder of this use of the Action.

PATH=$WORK/bin:$PATH
out=$WORK/out

# fail MESSAGE ends a step that cannot do its job.
fail() {
  echo "::error::$1"
  exit 2
}

# lines TEXT prints the lines of an input that are not blank.
lines() {
  tr -d '\r' <<< "$1" | sed '/^[[:space:]]*$/d'
}

# items TEXT does the same for a list whose items may also be parted by commas, and hold no spaces.
items() {
  lines "$(tr ',' '\n' <<< "$1" | tr -d ' \t')"
}

# append ARRAY [PREFIX] adds each line of its input to an array, after the prefix.
append() {
  local -n array=$1
  local line
  while IFS= read -r line; do
    array+=("${2:-}$line")
  done
}

# as_text COMMAND... runs a command whose output is text, and no command to the runner, whatever a build printed.
as_text() {
  local token status=0
  token=$(head -c 16 /dev/urandom | sha256sum | cut -c1-32)

  echo "::stop-commands::$token"
  "$@" || status=$?
  echo "::$token::"
  return "$status"
}

# passed FILE says whether a report.json or a compare.json holds a pass.
passed() {
  [ -s "$1" ] && jq -e '.passed == true' "$1" > /dev/null
}

# render FILE FLAG... prints a stored report, with whichever front door the first step provided.
render() {
  if command -v layerproof > /dev/null; then
    layerproof render "$@"
  else
    timeout 30m dagger --silent -m "$GITHUB_ACTION_PATH" call render --report="$1" "${@:2}"
  fi
}
