#!/bin/bash
# The loop of program_kernel.py for bash. Code is sourced, so that variables and the folder last.
__cordon_file=$1 __cordon_answers=$2
set --
shopt -s expand_aliases
# An interrupt leaves the sourced file, and not the shell.
trap 'return 130 2>/dev/null' INT
while read -r _ || { (($? > 128)) && continue; }; do
    # shellcheck disable=SC1090,SC2043 # This loop is for a `break` in the code to leave.
    for _ in once; do source "$__cordon_file" </dev/null {__cordon_answers}>&-; done
    echo "{\"status\": $?}" >&"$__cordon_answers"
done
