# shellcheck shell=bash disable=SC2154
# How the build step drives the command line, which chooses its own engine. The variables are that step's.

project_flags=(--file="$INPUT_SOURCE")
for i in "${!secret_ids[@]}"; do
  project_flags+=(--secret="id=${secret_ids[i]},src=$private/$i")
done

add_flags() {
  append "$1" "$2="
}

restore_caches() {
  layerproof cache restore "$cache/mounts" "${project_flags[@]}" "${flags[@]}"
}

build() {
  local layers=()
  if [ "$INPUT_CACHE" = true ]; then
    # A local cache only grows, so each run writes a new one.
    rm -rf "$cache/layers.new"
    layers+=("--cache-to=type=local,mode=max,dest=$cache/layers.new")
  fi
  if [ -d "$cache/layers" ]; then
    layers+=("--cache-from=type=local,src=$cache/layers")
  fi

  layerproof run --out="$out" "${project_flags[@]}" "${flags[@]}" "${run_flags[@]}" "${layers[@]}" -- "${names[@]}"
}

save_caches() {
  if [ -f "$cache/layers.new/index.json" ]; then
    rm -rf "$cache/layers"
    mv "$cache/layers.new" "$cache/layers"
  fi
  layerproof cache save "$cache/mounts" "${project_flags[@]}" "${flags[@]}"
}

compare() {
  layerproof compare "$1" --out="$out" "${project_flags[@]}" "${flags[@]}" "${compare_flags[@]}" "${names[@]/#/--image=}"
}
