# Prints how the work tree differs from commit $1 (HEAD if empty), in sections that each end with a NUL and two slashes.
# git runs on a scratch copy of the index and with a config of ours. So it can write nothing to the repository, and
# knows of no filter, hook, fsmonitor, external diff or remote that the repository's config names.
export LC_ALL=C
next() { printf '\0//'; }
ask() { git -c 'safe.directory=*' "$@"; }
here=$(pwd -P)
top=$(ask rev-parse --show-toplevel) && cd "$top" || exit
scratch=$(mktemp -d /tmp/swemem.XXXXXX || mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
trap exit TERM INT HUP PIPE
head=$(ask rev-parse -q --verify HEAD)
base=${1:-${head:-$(ask hash-object -t tree /dev/null)}}
printf '%s\0' "$top" "$here" "$base" "$head" "$(ask symbolic-ref -q --short HEAD)"
next

mkdir "$scratch/refs" "$scratch/info"
echo 'ref: refs/heads/none' >"$scratch/HEAD"
for file in index info/exclude info/attributes; do cp -p "$(ask rev-parse --git-path $file)" "$scratch/$file"; done
cp -p "$(ask rev-parse --git-dir)"/sharedindex.* "$scratch"
echo '*.py diff=python' >"$scratch/attributes"
printf '[core]\nrepositoryformatversion=1\nbigFileThreshold=4m\nattributesFile=%s\n' "$scratch/attributes" >"$scratch/config"
for key in autocrlf eol filemode symlinks ignorecase precomposeunicode excludesfile; do
  value=$(ask config core.$key) && git config -f "$scratch/config" core.$key "$value"
done
[ ${#base} = 64 ] && git config -f "$scratch/config" extensions.objectformat sha256
objects=$(ask rev-parse --git-path objects)
unset GIT_INDEX_FILE GIT_COMMON_DIR GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS GIT_DIFF_OPTS
export GIT_DIR="$scratch" GIT_WORK_TREE="$top" GIT_OBJECT_DIRECTORY="$objects"
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
git update-index -q --unmerged --refresh
compare() { git diff-index -M --ignore-submodules=dirty "$@" "$base" -- || : >"$scratch/failed"; }

# Every changed file keeps its header, however many hunks are left out.
compare -p -D --full-index --diff-filter=a | awk '
  /^diff --git / { lines = 0 }
  lines || /^@@/ { if (++lines > 4000 || bytes > 1000000) { if (!cut) print "\\ cut"; cut = 1; next } }
  { cut = 0; line = substr($0, 1, 8200); bytes += lines ? length(line) : 0; print line }'
next
{ compare -z --name-only --diff-filter=A; git ls-files -z --others --exclude-standard; } >"$scratch/new" || exit
cat "$scratch/new"
next
stat -c %s . >/dev/null && format='-c%s %y' || format='-f%z %Fm'
[ -s "$scratch/new" ] && xargs -0 stat "$format" -- <"$scratch/new"
next
compare -z --name-only --diff-filter=MR | git check-attr -z --stdin filter
next
git ls-files -z --others --exclude-standard --ignored --directory
git ls-files -z --stage | tr '\n\0' '\0\n' | sed -n 's|^160000 [^	]*	\(.*\)|\1/|p' | tr '\n\0' '\0\n'
next
[ -e "$scratch/failed" ] || printf done
