# shellcheck shell=bash disable=SC2154
# How the build step drives Dagger. The variables are that step's.

# Dagger reads the value of a list's flag as CSV, so each one is quoted.
add_flags() {
  append "$1" "$2=" < <(sed 's/"/""/g; s/.*/"&"/')
}

# logins prints the credentials that `docker login` left, as a config.json with `auths` alone.
# A credential helper cannot run inside Dagger, so each is asked here.
logins() {
  local config=$1 host helper answer
  {
    jq '{auths: (.auths // {})}' "$config"

    jq -r '.credsStore as $store | (.auths // {} | map_values($store)) + .credHelpers | to_entries[] | select(.value) | "\(.key) \(.value)"' "$config" |
      while read -r host helper; do
        answer=$("docker-credential-$helper" get <<< "$host" 2> /dev/null) || continue
        jq --arg host "$host" '{auths: {($host): (
          if .Username == "<token>" then {identitytoken: .Secret} else {auth: ("\(.Username):\(.Secret)" | @base64)} end
        )}}' <<< "$answer"
      done
  } | jq --slurp '{auths: (map(.auths) | add)}'
}

login_flags=()
docker_config=${DOCKER_CONFIG:-$HOME/.docker}/config.json
if [ -s "$docker_config" ] && [[ $INPUT_FLAGS != *--registry-config* ]]; then
  logins "$docker_config" > "$private/config.json"
  login_flags=(--registry-config="file://$private/config.json")
fi

with_secrets=()
for i in "${!secret_ids[@]}"; do
  with_secrets+=(with-secret --name="${secret_ids[i]}" --value="file://$private/$i")
done

# The module never runs git, so it is told what provenance says of the checkout. A remote's URL may hold a password.
with_checkout=()
if commit=$(git -C "$INPUT_SOURCE" rev-parse --verify --quiet HEAD 2> /dev/null); then
  repository=$(git -C "$INPUT_SOURCE" config remote.origin.url | sed -E 's|://[^/]*@|://|') || true
  dirty=false
  if [ -n "$(git -C "$INPUT_SOURCE" status --porcelain)" ]; then dirty=true; fi

  with_checkout=(with-checkout --commit="$commit" --repository="$repository" --dirty="$dirty")
fi

image_flags=()
add_flags image_flags --images < <(lines "$INPUT_IMAGES")

# An engine that has met this runner before would miss an edit that keeps a file's size and time.
XDG_STATE_HOME=$(mktemp -d -p "$WORK")
export XDG_STATE_HOME

# Dagger waits for ever on an engine that is down.
call() {
  timeout 6h dagger -m "$GITHUB_ACTION_PATH" call --source="$INPUT_SOURCE" "${login_flags[@]}" "${flags[@]}" "$@"
}

restore_caches() {
  call "${with_secrets[@]}" restore-caches --from="$cache/mounts"
}

build() {
  # The user's own flags come last, since they may end in a function such as with-service.
  local flags=("${run_flags[@]}" "${flags[@]}")
  call "${with_secrets[@]}" "${with_checkout[@]}" report "${image_flags[@]}" export --path="$out"
}

save_caches() {
  call "${with_secrets[@]}" save-caches export --path="$cache/mounts" --wipe
}

compare() {
  call "${with_secrets[@]}" compare --a="$1" "${image_flags[@]}" "${compare_flags[@]}" --format=json --lenient > "$out/compare.json"
}
