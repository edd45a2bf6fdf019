find_package(Threads REQUIRED)

add_library(mla-sim-settings INTERFACE)
target_include_directories(mla-sim-settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(mla-sim-settings SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
# The simulated chip decides where a multiply and an add are fused, not the host compiler.
target_compile_options(mla-sim-settings INTERFACE
  -ffp-contract=off -fno-math-errno -Wno-pass-failed -fvisibility=hidden -fvisibility-inlines-hidden)
target_link_libraries(mla-sim-settings INTERFACE LLVM Threads::Threads)

# Everything but the lane rules, which the tests replace with wrong ones.
add_library(mla-sim-core OBJECT
  Checks/Coherence.cpp
  Checks/Hazards.cpp
  Checks/LdsRaces.cpp
  Checks/Waits.cpp
  Decode/Disassembler.cpp
  Decode/Instruction.cpp
  Decode/Program.cpp
  Decode/Syntax.cpp
  ISA/Atomics.cpp
  ISA/Control.cpp
  ISA/Convert.cpp
  ISA/CrossLane.cpp
  ISA/DataShare.cpp
  ISA/Matrix.cpp
  ISA/MemoryTargets.cpp
  ISA/Opcodes.cpp
  ISA/Packed.cpp
  ISA/ScalarAlu.cpp
  ISA/ScalarMemory.cpp
  ISA/VectorAlu.cpp
  ISA/VectorCompare.cpp
  ISA/VectorFloat.cpp
  ISA/VectorInteger.cpp
  ISA/VectorMemory.cpp
  Machine/Dispatch.cpp
  Machine/Lds.cpp
  Machine/Memory.cpp
  Machine/Workgroup.cpp
  Model/BankConflicts.cpp
  Model/Counters.cpp
  Model/LaunchTimer.cpp
  Model/Loops.cpp
  Model/Report.cpp
  Model/Summary.cpp
  Model/WorkgroupTimer.cpp
  Object/CodeObject.cpp
  Object/Metadata.cpp
  Simulator.cpp
)
target_link_libraries(mla-sim-core PUBLIC mla-sim-settings)
target_precompile_headers(mla-sim-core PRIVATE
  <algorithm> <cmath> <functional> <memory> <mutex> <optional> <span> <string> <unordered_map> <vector>)

add_library(mla-sim-lib SHARED ISA/LaneRules.cpp)
set_target_properties(mla-sim-lib PROPERTIES OUTPUT_NAME mla_sim)
target_include_directories(mla-sim-lib INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(mla-sim-lib PRIVATE mla-sim-core)
target_link_options(mla-sim-lib PRIVATE LINKER:--no-undefined)
