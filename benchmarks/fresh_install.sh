#!/usr/bin/env bash
# Installs the wheel for another Python, with the newest dependencies, and does the README's request with it.
# Usage: benchmarks/fresh_install.sh PYTHON [EXTRA]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
git clone -q "$checkout" source
"$1" -m venv environment
environment/bin/pip wheel -q --no-deps ./source
environment/bin/pip install -q "$(echo ./*.whl)${2:+[$2]}"
rm -rf source
du -sh environment

export FUNCTIONZ_HOME="$folder/home" PATH="$folder/environment/bin:$PATH"
python --version
functionz doctor
functionz request "Convert 37 degrees Celsius to Fahrenheit" --example "100 -> 212" --example "0 -> 32" --json >request.json
name=$(python -c 'import json; made = json.load(open("request.json")); assert round(made["result"], 6) == 98.6; print(made["function"])')
functionz approve "$name@1"
functionz request "Convert 20 degrees Celsius to Fahrenheit" --example "100 -> 212" --example "0 -> 32" </dev/null
functionz audit verify
