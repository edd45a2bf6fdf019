# Finds LLVM 22 and, for the compiler, MLIR and LLD. Sets `mla_llvm`, `mla_mlir` and `mla_lld` to what to link.
function(mla_refuse_without what)
  message(FATAL_ERROR
    "mlac needs ${what}, which was not found. On Debian 12, or on Ubuntu with LLVM's apt repository:\n"
    "  apt install llvm-22-dev libmlir-22-dev mlir-22-tools liblld-22-dev nlohmann-json3-dev rocm-device-libs\n"
    "For LLVM in another place, put its llvm-config on PATH, or its prefix in CMAKE_PREFIX_PATH. "
    "A wheel of mlac needs none of this; see docs/install.md.")
endfunction()

# Debian keeps LLVM off CMake's search path, so ask llvm-config.
find_program(MLA_LLVM_CONFIG NAMES llvm-config-22 llvm-config)
if(MLA_LLVM_CONFIG)
  execute_process(COMMAND ${MLA_LLVM_CONFIG} --cmakedir
                  OUTPUT_VARIABLE llvm_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(LLVM 22.1 QUIET CONFIG HINTS ${llvm_hint})
if(NOT LLVM_FOUND)
  mla_refuse_without("LLVM 22")
endif()
set(mla_llvm LLVM)

if(MLA_BUILD_COMPILER)
  foreach(package MLIR LLD)
    string(TOLOWER ${package} folder)
    find_package(${package} QUIET CONFIG PATHS ${LLVM_LIBRARY_DIR}/cmake/${folder} NO_DEFAULT_PATH)
    if(NOT ${package}_FOUND)
      mla_refuse_without("${package} 22")
    endif()
  endforeach()
  set(mla_mlir MLIR)
  set(mla_lld lldELF lldCommon)
endif()
