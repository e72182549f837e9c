#!/bin/bash
# Fuzzes the decoders under ASan and UBSan. Needs clang with libFuzzer (Debian: clang, libclang-rt-dev).
# Usage: tests/fuzz/run.sh [CPU seconds for each = 600] [folder for logs = build/fuzz] [target...]
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
seconds=${1:-600} folder=${2:-$root/build/fuzz}
read -ra all <<<"$(sed -n 's/^  EVRT_\(.*\),$/\L\1/p' "$root/kernels/include/decode.h" | xargs) clock"
targets=("${@:3}")
mkdir -p "$folder" && cd "$folder"
clang++ -std=c++17 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  -I "$root/kernels" -I "$root/kernels/include" "$root"/kernels/decode/*.cpp "$root/tests/fuzz/decode.cpp" -o fuzzer

export ASAN_OPTIONS=quarantine_size_mb=8  # With the default, most of the time goes to page faults.
TIMEFORMAT='%U s user, %S s system'
declare -A numbers
for number in "${!all[@]}"; do numbers[${all[$number]}]=$number; done
for name in ${targets[@]:-${all[@]}}; do
  number=${numbers[$name]:?is not one of ${all[*]}}
  mkdir -p "corpus/$name"
  # libFuzzer's own limit is wall time, which a busy machine would shorten. This one ends it with SIGXCPU.
  status=0
  { time (ulimit -c 0 -St "$seconds" && EVRT_FUZZ=$number ./fuzzer -max_len=8192 -len_control=10 "corpus/$name"); } \
    2>"$name.log" || status=$?
  if [[ $status != $((128 + $(kill -l XCPU))) ]]; then
    echo "$name: failed, see $folder/$name.log" && exit 1
  fi
  echo "$name: no fault in $(tail -n 1 "$name.log"), over $(grep -Po '^#\K\d+' "$name.log" | tail -n 1) inputs"
done
