file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mla-sim ${sources})
target_link_libraries(mla-sim PRIVATE mla-sim-lib mla-safetensors)
