#!/bin/bash
# expand.sh TEXT UNSET: prints TEXT with variables filled in as a Dockerfile does, and \$ as a dollar sign. With UNSET
# "keep", a plain reference to a variable that is not set stays as it is. No part of the text is run as shell code.
# This script's own names start with two underscores, so that they hide no variable of the template's.
__rest=$1 __unset=$2 __name='[A-Za-z_][A-Za-z0-9_]*'
# shellcheck disable=SC2016 # The dollar signs are to be matched.
__plain='^\$('$__name')|^\$\{('$__name')\}'
__modified='^\$\{('$__name')(:?[-+?]|##?|%%?|//?)(.*\}.*)'
__ordinary='^.[^$\}/]*'

# modify NAME OPERATOR: takes the rest of ${NAME OPERATOR WORD} from __rest, and leaves its value in __text.
modify() {
    local __word __replacement=
    if [[ $2 = /* ]]; then take '}/'; else take '}'; fi
    __word=$__text
    if [[ $__rest = /* ]]; then
        __rest=${__rest:1}
        take '}'
        __replacement=$__text
    fi
    __rest=${__rest:1}
    # The name and the operator have matched the pattern above. The words are only referred to.
    if [[ $2 = /* ]]; then
        eval "__text=\${$1$2\$__word/\"\$__replacement\"}"
    else
        eval "__text=\${$1$2\$__word}"
    fi
}

# take STOPS: takes from __rest up to the first of those characters, and leaves that part, filled in, in __text.
take() {
    local __done='' __variable
    while [[ -n $__rest && $1 != *"${__rest:0:1}"* ]]; do
        if [[ $__rest = \\?* && \$$1 = *"${__rest:1:1}"* ]]; then
            __text=${__rest:1:1} __rest=${__rest:2}
        elif [[ $__rest =~ $__plain ]]; then
            __variable=${BASH_REMATCH[1]}${BASH_REMATCH[2]} __text=${BASH_REMATCH[0]}
            __rest=${__rest:${#__text}}
            [[ $__unset = keep && ! -v $__variable ]] || __text=${!__variable}
        elif [[ $__rest =~ $__modified ]]; then
            __rest=${BASH_REMATCH[3]}
            modify "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
        else
            [[ $__rest =~ $__ordinary ]] || exit
            __text=${BASH_REMATCH[0]}
            __rest=${__rest:${#__text}}
        fi
        __done+=$__text
    done
    __text=$__done
}

take ''
printf %s "$__text"
