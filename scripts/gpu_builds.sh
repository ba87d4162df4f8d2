#!/usr/bin/env bash
# Proves the GPU builds without a GPU: gpu_builds.sh TOOLKITS_DIR [kernels] [cuda-types] [cuda] [metal]
# It installs what each needs from conda-forge, with micromamba.
set -euo pipefail
toolkits=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."

install() {
  [ -d "$toolkits/$1/conda-meta" ] || micromamba create -qy -p "$toolkits/$1" -c conda-forge "${@:2}"
}

use_cuda() {
  CONDA_OVERRIDE_CUDA=13.0 install cuda cuda-version=13.0 cuda-nvcc-tools cuda-nvcc-impl \
    cuda-cudart-dev libcublas-dev libcurand-dev cuda-nvrtc-dev cuda-driver-dev
  export CUDA_HOME=$toolkits/cuda CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-90} CUDAFORGE_THREADS=2
  export PATH=$CUDA_HOME/bin:$PATH
}

# Compiles and links target/release/tacit.
cuda() {
  use_cuda
  cargo build --release --locked --features cuda
}

# Compiles our kernels for Ampere and Hopper, and fails if one spills registers.
kernels() {
  use_cuda
  for architecture in sm_80 sm_90; do
    nvcc --cubin -arch=$architecture -std=c++17 --Werror all-warnings -Xptxas --warn-on-spills,--warning-as-error \
      crates/backbone/cuda/kernels.cu -o /dev/null
  done
}

# candle's own kernels take a quarter of an hour, so this lints ours against a copy that has none.
cuda-types() {
  use_cuda
  local copy=$toolkits/cuda-types source
  source=$(cargo metadata --format-version 1 --features tacit/cuda |
    grep -o '"[^"]*/candle-kernels-[0-9.]*/Cargo.toml"' | head -1 | tr -d '"' | xargs dirname)
  rm -rf "$copy" && mkdir -p "$copy/workspace"
  cp -r "$source" "$copy/crate"
  sed 's/= include_str.*/= "";/' "$source/src/ptx.rs" >"$copy/crate/src/ptx.rs"
  sed -i 's|include!(.*"/ptx.rs"));|include!("ptx.rs");|' "$copy/crate/src/lib.rs"
  echo 'fn main() {}' >"$copy/crate/build.rs"
  # A copy of the workspace too, since a patch would rewrite Cargo.lock.
  cp -r --parents Cargo.toml Cargo.lock crates tests/released "$copy/workspace"
  cargo clippy --release --manifest-path "$copy/workspace/Cargo.toml" --target-dir target \
    --config "patch.crates-io.candle-kernels.path='$copy/crate'" \
    -p tacit-backbone --features cuda -- -D warnings
}

# All device code is in the backbone crate. The others have C dependencies that do not cross-compile.
metal() {
  install metal rust=1.96.0 rust-std-aarch64-apple-darwin=1.96.0
  PATH=$toolkits/metal/bin:$PATH cargo check --locked -p tacit-backbone --features metal \
    --target aarch64-apple-darwin --target-dir target/metal
}

[ $# -gt 0 ] || set -- kernels cuda metal
for build; do
  case $build in
    kernels | cuda-types | cuda | metal) ("$build") ;;
    flash-attn) (cuda-types) ;;
    *) echo "$build is not kernels, cuda-types, cuda or metal" >&2 && exit 2 ;;
  esac
done
