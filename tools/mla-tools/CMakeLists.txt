get_property(tools GLOBAL PROPERTY MLA_TOOLS)

# lld initializes every back end that LLVM has. Defining the initializers of the others leaves them out.
set(others ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM others AMDGPU NVPTX)
set(initializers "")
foreach(target ${others})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser Disassembler)
    string(APPEND initializers "void LLVMInitialize${target}${part}(void) {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT OtherTargets.c CONTENT "${initializers}")

add_executable(mla-tools Extensions.cpp mla-tools.cpp ${CMAKE_CURRENT_BINARY_DIR}/OtherTargets.c)
target_link_libraries(mla-tools PRIVATE ${tools})
# Relocating it would take longer than most runs of it.
target_link_options(mla-tools PRIVATE -no-pie)
set_target_properties(mla-tools PROPERTIES POSITION_INDEPENDENT_CODE OFF)

# A wheel holds no links.
foreach(tool ${tools})
  configure_file(tool.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${tool} @ONLY)
endforeach()
