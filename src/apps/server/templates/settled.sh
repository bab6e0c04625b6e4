#!/bin/bash
# Prints a checksum of the sandbox's listening ports and its other commands' arguments. With $cordon_settled set, it instead
# waits until the checksum is that, or $cordon_seconds have passed.
PATH=/usr/bin:/bin:$PATH
checksum() {
    local process fields own session words address state
    read -r fields </proc/$$/stat && read -r _ _ _ own _ <<<"${fields##*) }"
    {
        for process in /proc/[0-9]*; do
            read -r fields <"$process/stat" && read -r _ _ _ session _ <<<"${fields##*) }" &&
                [[ $session != "$own" ]] && mapfile -d '' words <"$process/cmdline" && echo "${words[*]}"
        done
        cat /proc/net/tcp /proc/net/tcp6 | while read -r _ address _ state _; do
            [[ $state != 0A ]] || echo "$address"
        done
    } 2>/dev/null | LC_ALL=C sort -u | cksum | cut -d ' ' -f 1
}
[[ -n ${cordon_settled-} ]] || { checksum; exit; }
while ((SECONDS < ${cordon_seconds-0})) && [[ $(checksum) != "$cordon_settled" ]]; do sleep 0.05; done
