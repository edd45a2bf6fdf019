add_executable(mla-sim Arguments.cpp Options.cpp mla-sim.cpp)
target_link_libraries(mla-sim PRIVATE mla-sim-lib)
