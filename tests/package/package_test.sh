#!/usr/bin/env bash
# Installs hashring as a user would, outside the checkout, and runs two nodes from it.
# Usage: package_test.sh install|fetch|cpack SOURCE_DIR BUILD_DIR
set -euo pipefail
method=$1 source=$2 build=$3
temp_directory=$(mktemp -d)
node_pids=()
trap 'kill "${node_pids[@]}" 2>/dev/null || true; wait; rm -rf "$temp_directory"' EXIT
cd "$temp_directory"

# wait_for_last_line FILE PATTERN: waits until the file's last line matches.
wait_for_last_line() {
  for _ in {1..600}; do
    if tail -n 1 "$1" 2>/dev/null | grep -Eq "$2"; then return; fi
    sleep 0.05
  done
  echo "timed out waiting for '$2' in:" && cat "$1" && exit 1
}

# check_two_nodes COMMAND...: checks that two processes of COMMAND split and hand over 100 keys.
check_two_nodes() {
  rm -f first second
  "$@" >first &
  node_pids=($!)
  wait_for_last_line first ' 100 (keys|items)'
  "$@" >second &
  node_pids+=($!)
  wait_for_last_line first ' [1-9][0-9] (keys|items)'
  wait_for_last_line second ' [1-9][0-9] (keys|items)'
  if grep -F -e "$build" -e "$source" "/proc/$!/maps"; then
    echo "the node uses files of the checkout" && exit 1
  fi
  kill "${node_pids[0]}"
  wait "${node_pids[0]}"
  wait_for_last_line second ' 100 (keys|items)'
  kill "${node_pids[1]}"
  wait "${node_pids[1]}"
}

check_command() {
  if "$1/bin/hashring" modules | grep -F "$1"; then
    echo "a module cannot be loaded" && exit 1
  fi
  check_two_nodes "$1/bin/hashring" run --store "local:$temp_directory/store" --keys 0..99
}

# check_consumer CMAKE_OPTION...: builds only the consumer, which must also build the modules.
check_consumer() {
  cp -r "$source/tests/package/consumer" "$source/apps/example/main.cpp" .
  mv main.cpp consumer/
  cmake -S consumer -B consumer/build -G Ninja --log-level=WARNING "$@"
  cmake --build consumer/build --target consumer --parallel "$(nproc)"
  check_two_nodes consumer/build/consumer "local:$temp_directory/store"
}

# check_self_contained PREFIX: checks that its programs load only its own libraries, and Debian's.
check_self_contained() {
  local libraries library
  libraries=$(ldd "$1/bin/hashring" "$(find "$1" -name work-supervisor)")
  while read -r library; do
    [[ $library == "$1"/* ]] || dpkg-query --search "*${library#/usr}" >/dev/null ||
      { echo "no package provides $library" && exit 1; }
  done < <(awk '$2 == "=>" { print $3 }' <<<"$libraries" | sort -u)
}

case $method in
  install)
    cmake --install "$build" --prefix "$temp_directory/before" >/dev/null
    mv before "moved prefix"
    check_command "$temp_directory/moved prefix"
    check_consumer "-DCMAKE_PREFIX_PATH=$temp_directory/moved prefix"
    ;;
  fetch)
    # A repository of the working tree, including uncommitted changes.
    git init -q -b main repository
    tar -C "$source" --exclude=./.git --exclude=./build --exclude-tag-all=CMakeCache.txt -c . |
      tar -C repository -x --no-same-owner
    git -C repository add -A
    git -C repository -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
      commit -qm Snapshot
    check_consumer "-DHASHRING_URL=file://$temp_directory/repository" \
      -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
    ;;
  cpack)
    cpack --config "$build/CPackConfig.cmake" -B packages
    depends=$(dpkg-deb --field packages/hashring_*.deb Depends)
    for library in libpoconetssl libpocoredis zlib1g libfmt libtomlplusplus \
      libprometheus-cpp-core; do
      [[ $depends == *"$library"* ]] || { echo "no $library in: $depends" && exit 1; }
    done
    dpkg-checkbuilddeps -d "$depends" /dev/null
    dpkg-deb -x packages/hashring_*.deb deb
    [[ $depends == *libstdc++* || -n $(find deb -name libstdc++.so.6) ]] ||
      { echo "the package neither contains libstdc++ nor depends on it" && exit 1; }
    check_self_contained "$temp_directory/deb/usr"
    check_command "$temp_directory/deb/usr"
    mkdir tarball
    tar -C tarball --strip-components=1 -xf packages/hashring-*.tar.gz
    check_command "$temp_directory/tarball"
    ;;
esac
