#!/usr/bin/env bash
# Uploads wheels/ to GitHub Releases, and then pushes pages that link there to the branch gh-pages.
# YANK and REMOVE may each name published wheels, with spaces between. REASON goes with YANK.
set -euo pipefail

# A release holds no more assets than this, so wheels is followed by wheels-2, wheels-3 and so on.
readonly MAX_ASSETS=1000
readonly DOWNLOADS="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download"
# The first by a release's tag, and the others by an asset's name.
declare -A count_in=() release_of=() size_of=() digest_of=()
status=0

check_out_site() {
  if git ls-remote --exit-code --heads origin gh-pages >/dev/null; then
    git fetch --depth 1 origin gh-pages
    git worktree add --detach site FETCH_HEAD
  else
    git worktree add --detach site
    git -C site switch --orphan gh-pages
  fi
}

withdraw() {
  local names
  read -ra names <<< "${YANK:-}"
  if (( ${#names[@]} )); then
    jaxwright yank --publish-to site "${names[@]/#/--wheel=}" ${REASON:+"--reason=$REASON"}
  fi
  read -ra names <<< "${REMOVE:-}"
  if (( ${#names[@]} )); then
    jaxwright remove --publish-to site "${names[@]/#/--wheel=}"
  fi
}

read_releases() {
  local id tag name size digest
  gh api --paginate "repos/$GITHUB_REPOSITORY/releases?per_page=100" \
    --jq '.[] | select(.tag_name | test("^wheels(-[0-9]+)?$")) | "\(.id) \(.tag_name)"' > releases.txt
  while read -r id tag; do
    # An upload that broke off leaves an asset in another state, which counts as an empty one.
    gh api --paginate "repos/$GITHUB_REPOSITORY/releases/$id/assets?per_page=100" \
      --jq '.[] | "\(.name) \(if .state == "uploaded" then .size else 0 end) \(.digest // "")"' > assets.txt
    count_in[$tag]=$(wc -l < assets.txt)
    while read -r name size digest; do
      release_of[$name]=$tag
      size_of[$name]=$size
      digest_of[$name]=${digest#sha256:}
    done < assets.txt
  done < releases.txt
}

# Sets tag to the first release with room for a wheel and its METADATA, which must lie side by side.
find_room() {
  local number=1
  tag=wheels
  while (( ${count_in[$tag]:-0} + 2 > MAX_ASSETS )); do
    tag=wheels-$(( ++number ))
  done
  if [ -z "${count_in[$tag]:-}" ]; then
    gh release create "$tag" --title "Wheels $number" --notes "" --latest=false
    count_in[$tag]=0
  fi
}

sha256_of() {
  sha256sum | cut -d ' ' -f 1
}

# GitHub has no digest for an older asset. That of a wheel on the pages is judged by its size, and any other is read.
is_right() {
  local name=$1 size=$2 sha256=$3 is_new=$4
  if [ "${size_of[$name]:-0}" = 0 ]; then
    return 1
  elif [ -n "${digest_of[$name]}" ]; then
    [ "${digest_of[$name]}" = "$sha256" ]
  elif [ "$is_new" = false ]; then
    [ "$size" = 0 ] || [ "${size_of[$name]}" = "$size" ]
  else
    gh release download "${release_of[$name]}" --pattern "$name" --output asset --clobber || exit
    [ "$(sha256_of < asset)" = "$sha256" ]
  fi
}

# Sees to one file. ours is - if this job lacks it.
keep_hosted() {
  local name=$1 size=$2 sha256=$3 is_new=$4 ours=$5 tag
  if is_right "$name" "$size" "$sha256" "$is_new"; then
    return
  elif [ "$ours" = - ]; then
    echo "::error::The releases lack $name, or have it damaged. Publish from the runner that has it, or remove it."
    status=1
    return
  fi
  tag=${release_of[${name%.metadata}]:-}
  [ -n "$tag" ] || find_room
  gh release upload "$tag" "$ours" --clobber
  [ -n "${release_of[$name]:-}" ] || count_in[$tag]=$(( ${count_in[$tag]} + 1 ))
  release_of[$name]=$tag
}

upload() {
  local name size sha256 metadata_size metadata_sha256 is_new ours
  # A clash fails this, and again the real run, which still publishes the rest.
  jaxwright publish --dry --json --to site --wheels-url "$DOWNLOADS/wheels" > plan.json 2>/dev/null || true
  jq --raw-output '.published[] | [.wheel, .size, .sha256, .metadata_size, .metadata_sha256, .new, .file // "-"] | @tsv' \
    plan.json > plan.txt
  while IFS=$'\t' read -r -u 3 name size sha256 metadata_size metadata_sha256 is_new ours; do
    if [ "$is_new" = true ] && [ "${size_of[$name]:-0}" != 0 ] && ! is_right "$name" "$size" "$sha256" true; then
      echo "::error::The releases have $name with other bytes, and keep their own. Build ours with --rebuild."
      jaxwright remove --wheel "$name" >/dev/null
      status=1
      continue
    fi
    keep_hosted "$name" "$size" "$sha256" "$is_new" "$ours"
    [ "$ours" = - ] || ours=$ours.metadata
    keep_hosted "$name.metadata" "$metadata_size" "$metadata_sha256" "$is_new" "$ours"
  done 3< plan.txt
}

write_pages() {
  local name
  for name in "${!release_of[@]}"; do
    [ "${release_of[$name]}" = wheels ] || echo "$DOWNLOADS/${release_of[$name]}/${name//+/%2B}"
  done > links.txt
  jaxwright publish --json --to site --wheels-url "$DOWNLOADS/wheels" --wheel-links links.txt --notes notes.md \
    > done.json || status=1
  # With no answer, it failed before the pages were written.
  [ -s done.json ]

  touch site/.nojekyll
  git -C site add --all
  if ! git -C site diff --cached --quiet; then
    git -C site -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
      commit --message "Update the list of wheels"
    git -C site push origin HEAD:refs/heads/gh-pages
  fi
}

delete_removed() {
  local wheel name
  for wheel in $(jq --raw-output '.removed[]' done.json); do
    for name in "$wheel" "$wheel.metadata"; do
      [ -z "${release_of[$name]:-}" ] || gh release delete-asset "${release_of[$name]}" "$name" --yes
    done
  done
}

# Each release gets the table's heading and its own rows.
write_notes() {
  local tag name
  for tag in "${!count_in[@]}"; do
    for name in "${!release_of[@]}"; do
      [ "${release_of[$name]}" != "$tag" ] || echo "\`$name\`"
    done > names.txt
    { head -n 2 notes.md; grep --fixed-strings --file names.txt notes.md || true; } > own-notes.md
    gh release edit "$tag" --notes-file own-notes.md
  done
}

check_out_site
jaxwright index || status=1
withdraw
read_releases
upload
write_pages
delete_removed
write_notes
exit "$status"
