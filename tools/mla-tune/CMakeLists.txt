configure_file(mla-tune.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mla-tune @ONLY)
