add_executable(mla-run Call.cpp Devices.cpp Inputs.cpp Options.cpp Timing.cpp mla-run.cpp)
target_link_libraries(mla-run PRIVATE mla_runtime mla-safetensors)
set_target_properties(mla-run PROPERTIES BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH "$ORIGIN/../lib")
