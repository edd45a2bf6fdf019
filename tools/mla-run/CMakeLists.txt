file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mla-run ${sources})
target_link_libraries(mla-run PRIVATE mla_runtime mla-safetensors)
set_target_properties(mla-run PROPERTIES BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH "$ORIGIN/../lib")
