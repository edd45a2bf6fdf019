# The compiler's libraries, from the bottom up. Nothing below MLADialect knows of attention.

# The runtime's own parser, with which mla-translate reads back what it writes. The new name keeps this copy
# apart from libmla_runtime in a program that has both.
add_library(mla-reader STATIC Runtime/Elf.c Runtime/Error.c Runtime/Manifest.c Runtime/Scanner.c)
target_include_directories(mla-reader PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(mla-reader PRIVATE _GNU_SOURCE mlaLastError=mlaReaderError)
set_target_properties(mla-reader PROPERTIES C_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)

mla_library(MLASupport Support mla-safetensors)
mla_library(MLALayout Layout)
mla_library(MLATargetDescription Target/Description MLALayout)
mla_library(MLAHostDialect Dialect/Host/IR)
mla_library(MLATileDialect Dialect/Tile/IR MLATargetDescription MLAHostDialect)
mla_library(MLALaneDialect Dialect/Lane/IR MLATileDialect)
mla_library(MLATileUtils Dialect/Tile/Utils MLATileDialect MLAHostDialect MLASupport)
mla_library(MLATileTransforms Dialect/Tile/Transforms MLATileUtils)
mla_library(MLALaneTransforms Dialect/Lane/Transforms MLALaneDialect MLATileUtils)
mla_library(MLATileToLane Conversion/TileToLane MLATileTransforms MLALaneDialect)
mla_library(MLALaneCommon Conversion/LaneCommon MLATileUtils MLALaneDialect)
mla_library(MLALaneToAMDGPU Conversion/LaneToAMDGPU MLALaneCommon)
mla_library(MLALaneToNVVM Conversion/LaneToNVVM MLALaneCommon)
mla_library(MLAObject Target/Object MLAHostDialect MLALaneDialect mla-reader ${mla_lld})

mla_library(MLADialect Dialect/MLA/IR MLATileUtils)
mla_library(MLATransforms Dialect/MLA/Transforms MLADialect)
mla_library(MLAToTile Conversion/MLAToTile MLADialect)
mla_library(MLAPipeline Pipeline MLATransforms MLAToTile MLATileToLane MLALaneTransforms
            MLALaneToAMDGPU MLALaneToNVVM)

mla_library(MLAInterpreter Interpreter MLADialect MLALaneDialect mla-safetensors)
file(GLOB semantics CONFIGURE_DEPENDS Interpreter/*/*.cpp)
target_sources(MLAInterpreter PRIVATE ${semantics})
target_include_directories(MLAInterpreter PRIVATE Interpreter)

mla_library(MLAAllDialects Dialect MLADialect MLALaneDialect MLASupport)
target_link_libraries(MLAPipeline PUBLIC MLAAllDialects)

# The files whose private names clash with others of their library, where that is one translation unit.
file(GLOB apart CONFIGURE_DEPENDS Interpreter/*/*Ops.cpp Target/Object/*.cpp)
list(FILTER apart EXCLUDE REGEX "/Gfx950[^/]*$")
set_source_files_properties(
  ${apart} Dialect/Tile/Transforms/Synchronize.cpp Support/Nesting.cpp Target/Object/Gfx950Fixes.cpp
  Target/Object/Gfx950MfmaHazard.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The built-in tuning table, as the bytes of an array.
set(table ${CMAKE_CURRENT_SOURCE_DIR}/Target/Description/schedules.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/mla/Dialect/MLA/Transforms/DefaultTable.inc
     CONTENT "${bytes}")
