# Replaces `mla_llvm`, `mla_mlir` and `mla_lld` with archives, for binaries that run where there is no LLVM.
# MLIR's and LLD's own targets would bring back the shared libraries, so this names the files. lld takes them
# in any order, and keeps only what is used.
if(NOT EXISTS ${LLVM_LIBRARY_DIR}/libLLVMSupport.a OR NOT EXISTS ${LLVM_TOOLS_BINARY_DIR}/ld.lld)
  mla_refuse_without("LLVM's static libraries and ld.lld under ${LLVM_INSTALL_PREFIX}")
endif()
file(GLOB llvm_archives ${LLVM_LIBRARY_DIR}/libLLVM*.a)
file(GLOB mla_mlir ${LLVM_LIBRARY_DIR}/libMLIR*.a)
set(mla_lld ${LLVM_LIBRARY_DIR}/liblldELF.a ${LLVM_LIBRARY_DIR}/liblldCommon.a)
if(LLVM_ENABLE_ZLIB)
  list(APPEND llvm_archives z)
endif()
if(LLVM_ENABLE_ZSTD)
  list(APPEND llvm_archives zstd::libzstd_static)
endif()

add_library(MLAStaticLLVM STATIC ${PROJECT_SOURCE_DIR}/cmake/OlderGlibc.c)
target_link_libraries(MLAStaticLLVM INTERFACE ${llvm_archives} ${CMAKE_DL_LIBS})
# A process may hold another LLVM, as ROCm's and Triton's do, so none of this one is exported.
target_link_options(MLAStaticLLVM INTERFACE -fuse-ld=lld -B${LLVM_TOOLS_BINARY_DIR}
                    LINKER:--gc-sections,--exclude-libs=ALL,--as-needed)
set(mla_llvm MLAStaticLLVM)
