#!/bin/sh
# Runs tests with another Python, in an environment of its own. Further arguments go to pytest:
#
#     micromamba create -p FOLDER -c conda-forge python=3.14 pip
#     sh scripts/try_python.sh FOLDER/bin/python tests/unit
set -eu
python=$1
shift
cd "$(dirname "$0")/.."
"$python" -m pip install -q -e '.[test]'
exec "$python" -m pytest -q "$@"
