#!/bin/bash
# The steps of a template's build that are not plain commands. It runs inside the build's sandbox, as root where there
# is one, with the user in whose home to start (or nothing), a function's name, and that function's arguments. An empty
# OWNER leaves owners as they come.
set -euo pipefail
shopt -s dotglob nullglob
# The template's own PATH may lack the system's tools, or hide them.
PATH=/usr/bin:/bin:/usr/sbin:/sbin:$PATH

# make_folder PATH OWNER: only the folders that are new become OWNER's.
make_folder() {
    [[ ! -d $1 ]] || return 0
    make_folder "$(dirname -- "$1")" "$2"
    mkdir -p -- "$1"
    [[ -z $2 ]] || chown -- "$2" "$1"
}

# A name alone also means that user's group.
with_group() {
    if [[ -z $1 || $1 = *:* ]]; then echo "$1"; else echo "$1:$(id -g -- "$1" 2>/dev/null || echo "$1")"; fi
}

# merge FOLDER DESTINATION: folders that are there already, such as /etc, keep their owners and modes.
merge() {
    local entry target
    for entry in "$1"/*; do
        target=$2/${entry##*/}
        if [[ -d $entry && ! -L $entry && -d $target ]]; then
            merge "$entry" "$target"
        else
            mv -fT -- "$entry" "$target"
        fi
    done
}

# copy SOURCE DESTINATION OWNER MODE TAR_FLAGS: stdin is an archive of what SOURCE matches, by paths from its context.
copy() {
    local source=$1 destination=$2 owner mode=$4
    owner=$(with_group "$3")
    unpacked=$(mktemp -d /tmp/.cordon-copy.XXXXXX)
    trap 'rm -rf "$unpacked"' EXIT
    tar "$5" - --no-same-owner -C "$unpacked"
    # A pattern stands for the folder above its first wildcard.
    while [[ ! -e $unpacked/$source && ! -L $unpacked/$source && $source = *[*?[\{]* ]]; do
        source=$(dirname -- "$source")
    done
    source=$unpacked/$source
    if [[ ! -e $source && ! -L $source ]]; then
        echo "the upload does not hold '$1'" >&2
        return 1
    fi
    [[ -z $owner ]] || chown -hR -- "$owner" "$source"
    [[ -z $mode || -L $source ]] || chmod -R -- "$mode" "$source"
    if [[ -d $source && ! -L $source ]]; then
        make_folder "$destination" "$owner"
        merge "$source" "$destination"
    else
        [[ $destination != */ && ! -d $destination ]] || destination=$destination/${source##*/}
        make_folder "$(dirname -- "$destination")" "$owner"
        mv -fT -- "$source" "$destination"
    fi
}

# workdir PATH OWNER: prints it in full.
workdir() {
    make_folder "$1" "$(with_group "$2")"
    CDPATH='' cd -- "$1"
    printf %s "$PWD"
}

# user NAME[:GROUP]: prints the name, also for a number. GROUP becomes that user's own.
user() {
    local name=${1%%:*} group='' add=(useradd --create-home --shell /bin/bash)
    [[ $1 != *:* ]] || group=${1#*:}
    if [[ -n $group ]] && ! getent group -- "$group" >/dev/null; then
        if [[ $group = *[!0-9]* ]]; then groupadd -- "$group"; else groupadd --gid "$group" "group$group"; fi
    fi
    [[ -z $group ]] || add+=(--gid "$group")
    if ! id -- "$name" >/dev/null 2>&1; then
        if [[ $name = *[!0-9]* ]]; then "${add[@]}" -- "$name"; else "${add[@]}" --uid "$name" "user$name"; fi >&2
    fi
    name=$(id -un -- "$name")
    if [[ -n $group && $(id -g -- "$name") != "$(getent group -- "$group" | cut -d: -f3)" ]]; then
        usermod --gid "$group" -- "$name" >&2
    fi
    printf %s "$name"
}

# keep_path PATH HAS_ROOT: commands run in a login shell, whose /etc/profile would replace the template's PATH.
keep_path() {
    local file=/etc/profile.d/00-template-path.sh
    if [[ -n $2 ]]; then
        mkdir -p /etc/profile.d
        : >"$file"
    else
        for file in ~/.bash_profile ~/.bash_login ~/.profile; do [[ ! -e $file ]] || break; done
    fi
    printf "\nexport PATH='%s'\n" "${1//\'/\'\\\'\'}" >>"$file"
}

if [[ -n $1 ]]; then
    cd -- "$(getent passwd "$1" | cut -d: -f6)" 2>/dev/null || cd /
fi
shift
"$@"
