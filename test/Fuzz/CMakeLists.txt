set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

# Builds `library`'s own sources into the fuzzer, so that they are instrumented.
function(mla_add_fuzzer name source library)
  get_target_property(folder ${library} SOURCE_DIR)
  get_target_property(sources ${library} SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/)
  add_executable(${name} ${source} ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:${library},COMPILE_DEFINITIONS>)
  target_compile_options(${name} PRIVATE -O1 -g -UNDEBUG ${sanitizers})
  target_link_options(${name} PRIVATE ${sanitizers})
endfunction()

mla_add_fuzzer(mla-fuzz-object ObjectFuzzer.c mla_runtime)
mla_add_fuzzer(mla-fuzz-safetensors SafetensorsFuzzer.cpp mla-safetensors)

if(MLA_BUILD_SIMULATOR)
  mla_add_fuzzer(mla-fuzz-simulator SimulatorFuzzer.cpp mla-sim-core)
  target_sources(mla-fuzz-simulator PRIVATE ${PROJECT_SOURCE_DIR}/lib/Simulator/ISA/LaneRules.cpp)
  target_link_libraries(mla-fuzz-simulator PRIVATE mla-sim-settings)
endif()
