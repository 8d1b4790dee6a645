#!/usr/bin/env bash
# Unpacks LLVM 22's GPU tests and AMD's instruction definitions into target/llvm, from Debian 12's
# source package (197 MB). It leaves the system's own package lists alone.
set -euo pipefail
into="$(dirname "$0")/../target/llvm"
[ -d "$into" ] && exit
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT

mkdir -p "$work/lists/partial" "$work/source"
sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources > "$work/source.sources"
apt=(apt-get --quiet -o "Dir::Etc::SourceList=/dev/null" -o "Dir::Etc::SourceParts=$work"
    -o "Dir::State::Lists=$work/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
"${apt[@]}" update
(cd "$work" && "${apt[@]}" source --download-only llvm-toolchain-22)
parts=(include lib/Target/AMDGPU test/MC/AMDGPU test/MC/Disassembler/AMDGPU test/CodeGen/{AMDGPU,NVPTX})
tar --extract --file "$work"/llvm-toolchain-22_*.orig.tar.xz --directory "$work/source" \
    --strip-components=1 --wildcards --no-wildcards-match-slash "${parts[@]/#/*/llvm/}"
mkdir -p "$(dirname "$into")"
mv "$work/source/llvm" "$into"
