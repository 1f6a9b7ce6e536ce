# shellcheck shell=bash
# Sourced by .ci/run. Makes sure that the tests find llama-server, installing conda-forge's CPU build once if need be.
if [[ -z ${LLAMA_SERVER:-} ]] && ! command -v llama-server >/dev/null; then
  llama_prefix="${XDG_CACHE_HOME:-$HOME/.cache}/toolpin/llama"
  if ! "$llama_prefix/bin/llama-server" --version >/dev/null 2>&1; then
    if ! command -v micromamba >/dev/null; then
      echo 'llama-server is missing: put it on PATH, set LLAMA_SERVER, or install micromamba to have it fetched.' >&2
      return 1
    fi
    # What an interrupted install left behind.
    rm -rf "$llama_prefix"
    micromamba create --yes --quiet -p "$llama_prefix" -c conda-forge 'llama.cpp=*=cpu*' || return 1
  fi
  export LLAMA_SERVER="$llama_prefix/bin/llama-server"
fi
