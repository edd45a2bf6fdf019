# Finds LLVM 22. Debian keeps it off CMake's search path, so ask llvm-config.
find_program(MLA_LLVM_CONFIG NAMES llvm-config-22 llvm-config)
if(MLA_LLVM_CONFIG)
  execute_process(COMMAND ${MLA_LLVM_CONFIG} --cmakedir
                  OUTPUT_VARIABLE llvm_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(LLVM 22.1 REQUIRED CONFIG HINTS ${llvm_hint})
