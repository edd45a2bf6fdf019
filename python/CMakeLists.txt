# The package's native module, and the install component `python`, which is a wheel's content.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG HINTS ${nanobind_hint})

# nanobind has a stable ABI from Python 3.12 on.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE mla_runtime)
set_target_properties(_native PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

if(NOT SKBUILD)
  return()
endif()

# A wheel has the bin/ and lib/ of a build tree inside the package.
set(contents _native mla_runtime mla-run)
if(MLA_BUILD_SIMULATOR)
  list(APPEND contents mla-sim-lib mla-sim)
endif()
if(MLA_BUILD_COMPILER)
  list(APPEND contents mla-tools)
  get_property(tools GLOBAL PROPERTY MLA_TOOLS)
  list(TRANSFORM tools PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/)
  install(PROGRAMS ${tools} DESTINATION mlac/bin COMPONENT python EXCLUDE_FROM_ALL)

  find_path(MLA_DEVICE_LIBRARIES ocml.bc PATH_SUFFIXES amdgcn/bitcode
            PATHS ENV ROCM_PATH /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /opt/rocm)
  if(NOT MLA_DEVICE_LIBRARIES)
    mla_refuse_without("the ROCm device libraries (amdgcn/bitcode under ROCM_PATH)")
  endif()
  install(FILES ${MLA_DEVICE_LIBRARIES}/ocml.bc ${MLA_DEVICE_LIBRARIES}/ockl.bc
          DESTINATION mlac/lib/rocm/amdgcn/bitcode COMPONENT python EXCLUDE_FROM_ALL)
endif()

add_custom_target(mla-wheel DEPENDS ${contents})
install(TARGETS ${contents}
        RUNTIME DESTINATION mlac/bin COMPONENT python EXCLUDE_FROM_ALL
        LIBRARY DESTINATION mlac/lib COMPONENT python EXCLUDE_FROM_ALL)
set_target_properties(${contents} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
# A RUNPATH would hide the interpreter's RPATH. Under conda, the system's libstdc++ would then be loaded, and
# a later import of PyTorch would fail for want of conda's newer one.
target_link_options(_native PRIVATE LINKER:--disable-new-dtags)
