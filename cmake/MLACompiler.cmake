# The precompiled header, and the two ways to declare a part of the compiler.
add_library(MLAUpstream INTERFACE)
target_include_directories(MLAUpstream SYSTEM INTERFACE "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS}>"
                           $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
target_include_directories(MLAUpstream INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(MLAUpstream INTERFACE cxx_std_20)
target_link_libraries(MLAUpstream INTERFACE ${mla_mlir} ${mla_llvm})

# The compiler's time goes to LLVM, not to our passes, so a quick build is worth more than -O3.
set(mla_compile_options -O1 -fPIC -fno-exceptions)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(MLAPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_precompile_headers(MLAPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/lib/Precompiled.h)
target_compile_options(MLAPrecompiled PRIVATE ${mla_compile_options})
target_link_libraries(MLAPrecompiled PRIVATE MLAUpstream)

function(mla_configure target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(${target} PRIVATE ${sources})
  target_link_libraries(${target} PUBLIC ${ARGN} MLAUpstream)
  target_compile_options(${target} PRIVATE ${mla_compile_options})
  target_precompile_headers(${target} REUSE_FROM MLAPrecompiled)
  add_dependencies(${target} mla-generated)
endfunction()

# A library of all the sources in a folder, followed by the libraries that it uses.
function(mla_library name folder)
  add_library(${name} STATIC)
  mla_configure(${name} ${folder} ${ARGN})
  # g++ spends 3 s on MLIR's templates for each file, even an empty one. A wheel is built only once, so there a
  # library is one translation unit.
  if(MLA_STATIC_LLVM)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
  set_property(GLOBAL APPEND PROPERTY MLA_LIBRARIES ${name})
endfunction()

# A tool from the sources in the current folder, followed by the libraries that it uses.
function(mla_tool name)
  if(MLA_STATIC_LLVM)
    # A part of tools/mla-tools, where its `main` has the tool's name.
    add_library(${name} OBJECT)
    string(MAKE_C_IDENTIFIER ${name}-main main)
    file(CONFIGURE OUTPUT main.cpp
         CONTENT "#define main ${main}\n#include \"${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp\"\n")
    target_sources(${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/main.cpp)
    set_source_files_properties(${name}.cpp PROPERTIES HEADER_FILE_ONLY ON)
  else()
    add_executable(${name})
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  endif()
  mla_configure(${name} . ${ARGN})
  set_property(GLOBAL APPEND PROPERTY MLA_TOOLS ${name})
endfunction()
