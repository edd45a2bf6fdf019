"""Runs every .mlir file under test/, except those in folders named Inputs."""

import os
import shutil
from pathlib import Path

import lit.formats

if not hasattr(config, "mla_tools_dir"):
    lit_config.fatal("run lit on the build's copy of this folder, such as build/test")

config.name = "mlac"
config.test_format = lit.formats.ShTest()
config.test_source_root = str(Path(__file__).parent)
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.substitutions.append(("%examples", str(Path(config.mla_source_dir, "examples"))))
config.substitutions.append(("%build", str(Path(config.test_exec_root).parent)))

# The set-up script puts ptxas in the virtual environment if the machine has none.
venv_tools = str(Path(config.mla_source_dir, ".venv", "bin"))
path = os.pathsep.join([config.mla_tools_dir, config.llvm_tools_dir, os.environ["PATH"], venv_tools])
config.environment["PATH"] = path
if shutil.which("ptxas", path=path):
    config.available_features.add("ptxas")

device_libs = list(Path("/usr/lib").glob("*/amdgcn/bitcode"))
if rocm := os.environ.get("ROCM_PATH"):
    config.environment["ROCM_PATH"] = rocm
    device_libs += [Path(rocm, "amdgcn/bitcode"), Path(rocm, "lib/amdgcn/bitcode")]
if any((folder / "ocml.bc").exists() for folder in device_libs):
    config.available_features.add("rocm-device-libs")
