# The tests build these examples against an installation. Here they are only given to the linter.
add_executable(mla-example-from-c EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/from-c/decode.c)
target_link_libraries(mla-example-from-c PRIVATE mla_runtime)

add_executable(mla-example-custom-opt EXCLUDE_FROM_ALL)
mla_configure(mla-example-custom-opt ${PROJECT_SOURCE_DIR}/examples/custom-opt MLAPipeline)
