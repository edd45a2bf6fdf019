find_package(Threads REQUIRED)

file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c)
add_library(mla_runtime SHARED ${sources})
target_include_directories(mla_runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(mla_runtime PRIVATE _GNU_SOURCE)
target_link_libraries(mla_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(mla_runtime PROPERTIES C_VISIBILITY_PRESET hidden)
