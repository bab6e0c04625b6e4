#!/bin/sh
# start.sh PORT: starts the code interpreter with the first Python that has ipykernel, and returns once it listens.
cwd=$PWD
cd "$(dirname "$0")" || exit
has_ipykernel='import sys, importlib.util as u; sys.exit(sys.version_info < (3, 9) or not u.find_spec("ipykernel"))'
start='import sys; sys.path.insert(0, sys.argv[1])
from cordon_interpreter.service import main; main(int(sys.argv[2]), sys.argv[3])'
IFS=:
for folder in $PATH /usr/bin; do
    if [ -x "$folder/python3" ] && "$folder/python3" -c "$has_ipykernel" 2>/dev/null; then
        exec "$folder/python3" -c "$start" "$PWD" "$1" "$cwd"
    fi
done
echo "no python3 (3.9 or later) in the sandbox has ipykernel. Install it on the server's host, as with" \
    "\`apt install python3-ipykernel python3-pandas python3-matplotlib\`, or in the template, as with" \
    "\`pip install ipykernel pandas matplotlib\`" >&2
exit 1
