# The package's native module, and the install component `python`, which is a wheel's content.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG HINTS ${nanobind_hint})

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS
                    native/Exchange.cpp native/Kernel.cpp native/Module.cpp native/Replay.cpp
                    native/Tensors.cpp)
target_link_libraries(_native PRIVATE mla_runtime)
set_target_properties(_native PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

if(NOT SKBUILD)
  return()
endif()

# A wheel has the bin/ and lib/ of a build tree inside the package.
set(users_of_llvm "")
foreach(target mla-gen mla-opt mla-translate mla-sim-lib)
  if(TARGET ${target})
    list(APPEND users_of_llvm ${target})
  endif()
endforeach()
set(contents _native mla_runtime mla-run ${users_of_llvm})
add_custom_target(mla-wheel DEPENDS ${contents})
install(TARGETS ${contents}
        RUNTIME DESTINATION mlac/bin COMPONENT python EXCLUDE_FROM_ALL
        LIBRARY DESTINATION mlac/lib COMPONENT python EXCLUDE_FROM_ALL)
set_target_properties(${contents} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

foreach(target ${users_of_llvm})
  # Unlike a RUNPATH, an RPATH also finds the libraries that LLVM itself needs.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  install(CODE "list(APPEND mla_binaries [[$<TARGET_FILE:${target}>]])" COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
if(users_of_llvm)
  install(SCRIPT ${PROJECT_SOURCE_DIR}/cmake/MLABundleLibraries.cmake COMPONENT python EXCLUDE_FROM_ALL)
endif()

if(MLA_BUILD_COMPILER)
  find_path(MLA_DEVICE_LIBRARIES ocml.bc REQUIRED PATH_SUFFIXES amdgcn/bitcode
            PATHS ENV ROCM_PATH /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
  install(FILES ${MLA_DEVICE_LIBRARIES}/ocml.bc ${MLA_DEVICE_LIBRARIES}/ockl.bc
          DESTINATION mlac/lib/rocm/amdgcn/bitcode COMPONENT python EXCLUDE_FROM_ALL)
endif()
