find_package(Threads REQUIRED)

add_library(mla-sim-settings INTERFACE)
target_include_directories(mla-sim-settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(mla-sim-settings SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
# The simulated chip decides where a multiply and an add are fused, not the host compiler.
target_compile_options(mla-sim-settings INTERFACE
  -ffp-contract=off -fno-math-errno -Wno-pass-failed -fvisibility=hidden -fvisibility-inlines-hidden)
target_link_libraries(mla-sim-settings INTERFACE ${mla_llvm} Threads::Threads)

# Everything but the lane rules, which the tests replace with wrong ones.
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ISA/LaneRules.cpp)
add_library(mla-sim-core OBJECT ${sources})
target_link_libraries(mla-sim-core PUBLIC mla-sim-settings)
target_precompile_headers(mla-sim-core PRIVATE
  <algorithm> <cmath> <functional> <memory> <mutex> <optional> <span> <string> <unordered_map> <vector>)

add_library(mla-sim-lib SHARED ISA/LaneRules.cpp)
set_target_properties(mla-sim-lib PROPERTIES OUTPUT_NAME mla_sim)
target_include_directories(mla-sim-lib INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(mla-sim-lib PRIVATE mla-sim-core)
target_link_options(mla-sim-lib PRIVATE LINKER:--no-undefined)
