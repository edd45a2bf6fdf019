add_executable(mla-launch-cost LaunchCost.c)
target_link_libraries(mla-launch-cost PRIVATE mla_runtime)
set_target_properties(mla-launch-cost PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

find_path(MLA_HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS /opt/rocm/include)
if(TARGET mla-sim-lib AND MLA_HIP_INCLUDE_DIR)
  # In a folder of its own, so that only a test's LD_LIBRARY_PATH can bring it in.
  add_library(mla-fake-hip SHARED FakeHip.cpp)
  target_include_directories(mla-fake-hip SYSTEM PRIVATE ${MLA_HIP_INCLUDE_DIR})
  target_include_directories(mla-fake-hip PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(mla-fake-hip PRIVATE __HIP_PLATFORM_AMD__)
  target_link_libraries(mla-fake-hip PRIVATE mla-sim-lib)
  set_target_properties(mla-fake-hip PROPERTIES
    OUTPUT_NAME amdhip64
    SOVERSION 7
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/fake-hip)
endif()
