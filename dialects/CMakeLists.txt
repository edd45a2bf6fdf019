# Everything that TableGen makes: C++ under include/mla, and the reference pages under docs/.
set(generated "")
set(pages "")
file(GLOB_RECURSE definitions CONFIGURE_DEPENDS *.td)

function(mla_tablegen list source output)
  set(output ${PROJECT_BINARY_DIR}/${output})
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${output}
    COMMAND mlir-tblgen ${ARGN} --write-if-changed -I ${CMAKE_CURRENT_SOURCE_DIR}
            -I ${LLVM_INCLUDE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output}
    DEPENDS ${definitions}
    VERBATIM)
  set(${list} ${${list}} ${output} PARENT_SCOPE)
endfunction()

# Each further argument is a kind of definition that the dialect has.
macro(mla_dialect Name name)
  set(source ${Name}/${Name}Ops.td)
  foreach(kind dialect op ${ARGN})
    set(stem include/mla/Dialect/${Name}/IR/${kind})
    set(only --dialect=${name} --attrdefs-dialect=${name} --typedefs-dialect=${name})
    mla_tablegen(generated ${source} ${stem}.h.inc --gen-${kind}-decls ${only})
    mla_tablegen(generated ${source} ${stem}.cpp.inc --gen-${kind}-defs ${only})
  endforeach()
  mla_tablegen(pages ${source} docs/reference/${name}-dialect.md --gen-dialect-doc --dialect=${name})
endmacro()

macro(mla_passes Name name folder)
  set(source ${Name}/${Name}Passes.td)
  mla_tablegen(generated ${source} include/mla/${folder}/Passes.h.inc --gen-pass-decls --name ${Name})
  mla_tablegen(pages ${source} docs/reference/${name}-passes.md --gen-pass-doc)
endmacro()

mla_dialect(Host host enum typedef)
mla_dialect(Tile tile enum attrdef typedef op-interface)
mla_dialect(Lane lane op-interface)
mla_dialect(MLA mla attrdef typedef)
mla_tablegen(generated MLA/MLACacheOps.td include/mla/Dialect/MLA/IR/op-interface.h.inc
             --gen-op-interface-decls)
mla_tablegen(generated MLA/MLACacheOps.td include/mla/Dialect/MLA/IR/op-interface.cpp.inc
             --gen-op-interface-defs)
# From a file of its own, or the tile dialect's enums would be defined a second time.
mla_tablegen(generated MLA/MLAEnums.td include/mla/Dialect/MLA/IR/enum.h.inc --gen-enum-decls)
mla_tablegen(generated MLA/MLAEnums.td include/mla/Dialect/MLA/IR/enum.cpp.inc --gen-enum-defs)
mla_passes(MLA mla Dialect/MLA/Transforms)
mla_passes(Tile tile Dialect/Tile/Transforms)
mla_passes(Lane lane Dialect/Lane/Transforms)
mla_passes(Conversion conversion Conversion)

add_custom_target(mla-generated DEPENDS ${generated})
add_custom_target(mla-reference ALL DEPENDS ${pages})
