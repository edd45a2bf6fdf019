"""Other projects, built against an installation that was moved after it was made."""

import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2]


def run(*command, stdin=b""):
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def install(tools, folder, *components):
    for component in components:
        run("cmake", "--install", tools.build_dir, "--prefix", folder / "first", "--component", component)
    return (folder / "first").rename(folder / "moved")


def build(example, prefix, *options):
    source = shutil.copytree(SOURCE / "examples" / example, prefix.with_name(example))
    compilers = "-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"
    run(
        "cmake",
        "-GNinja",
        source,
        "-B",
        source / "build",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        *compilers,
        *options,
    )
    run("cmake", "--build", source / "build")
    return source / "build"


def compile_with(prefix, *opt):
    lowered = run(*opt, "--mla-lower=target=gfx950", stdin=run(prefix / "bin/mla-gen"))
    return run(prefix / "bin/mla-translate", "--mla-to-hsaco", stdin=lowered)


def test_kernel_from_c(tools, tmp_path):
    prefix = install(tools, tmp_path, "runtime", "simulator", "compiler")
    (code := tmp_path / "decode.hsaco").write_bytes(compile_with(prefix, prefix / "bin/mla-opt"))
    assert b"out = 2, lse = 0.693" in run(build("from-c", prefix) / "decode", code)
    for config in (prefix / "lib/cmake/mlac").iterdir():
        assert str(SOURCE) not in config.read_text() and str(tmp_path) not in config.read_text()


def test_own_pass_in_own_opt(tools, tmp_path):
    prefix = install(tools, tmp_path, "runtime", "compiler")
    opt = build("custom-opt", prefix, "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld") / "custom-opt"
    assert b"window 100" in run(opt, "--limit-window=tokens=100", stdin=run(prefix / "bin/mla-gen"))
    assert compile_with(prefix, opt, "--limit-window").startswith(b"\x7fELF")


def test_runtime_stands_alone(tools, tmp_path):
    prefix = install(tools, tmp_path, "runtime")
    libraries = run("ldd", build("from-c", prefix, "-DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON") / "decode")
    assert bytes(prefix) in libraries and b"LLVM" not in libraries
    with pytest.raises(AssertionError, match="component 'compiler' of mlac is not installed"):
        build("custom-opt", prefix)


def test_debian_packages(tools, tmp_path):
    run("cpack", "--config", tools.build_dir / "CPackConfig.cmake", "-B", tmp_path)
    packages = {package.name.split("_")[0]: package for package in tmp_path.glob("*.deb")}
    needs = {name: run("dpkg-deb", "--field", package, "Depends") for name, package in packages.items()}
    assert b"libc6" in needs["mlac-runtime"] and b"llvm" not in needs["mlac-runtime"]
    assert b"libllvm22" in needs["mlac-simulator"] and b"libmlir-22" in needs["mlac-compiler"]
    for package in packages.values():
        run("dpkg-deb", "--extract", package, tmp_path / "root")
    prefix = tmp_path / "root/usr"
    (code := tmp_path / "decode.hsaco").write_bytes(compile_with(prefix, prefix / "bin/mla-opt"))
    assert b"for gfx950" in run(prefix / "bin/mla-run", code, "--describe")


@pytest.mark.parametrize("package", ["LLVM", "MLIR", "LLD"])
def test_a_missing_package_is_named_before_anything_is_built(tmp_path, package):
    with pytest.raises(AssertionError, match=f"(?s)mlac needs {package} 22.*apt install llvm-22-dev"):
        run("cmake", "-GNinja", SOURCE, "-B", tmp_path, f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON")
