"""The CPU that kernels are compiled for."""

import os

import llvmlite.binding as llvm

from facetool.errors import UsageError

# FACETOOL_SIMD narrows the vectors, to test and to time what older x86 CPUs run.
_SWITCHED_OFF = {"": (), "avx2": ("avx512", "avx10", "evex"), "sse": ("avx", "evex", "fma", "f16c", "va", "vp")}


def _features() -> dict[str, bool]:
    choice = os.environ.get("FACETOOL_SIMD", "")
    if choice not in _SWITCHED_OFF:
        raise UsageError(f"FACETOOL_SIMD is 'avx2' or 'sse', not {choice!r}")
    present = llvm.get_host_cpu_features()
    return {name: present[name] and not name.startswith(_SWITCHED_OFF[choice]) for name in sorted(present)}


TRIPLE: str = llvm.get_process_triple()
CPU: str = llvm.get_host_cpu_name()
FEATURES = _features()

LANES = 16 if FEATURES.get("avx512f") else 8 if FEATURES.get("avx") else 4
"""How many float32 values one vector register holds."""
OCTET = 8
"""The lanes of a vector that runs along a pixel's 8 channels. Like LANES, it is 1 on a GPU."""
TRIO = 3
"""The same for a pixel's red, green and blue."""
REGISTERS = 16 if TRIPLE.startswith("x86") and LANES < 16 else 32
"""How many vector registers there are."""


def machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ",".join(("+" if present else "-") + name for name, present in FEATURES.items())
    return llvm.Target.from_triple(TRIPLE).create_target_machine(CPU, features, opt=3, jit=True)
