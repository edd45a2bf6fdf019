mla_tool(mla-opt MLAPipeline)
set_source_files_properties(Plugins.cpp PROPERTIES COMPILE_DEFINITIONS MLA_IS_STATIC=$<BOOL:${MLA_STATIC_LLVM}>)

# A plug-in takes our dialects and passes from mla-opt itself, since a second copy would have other type IDs.
if(NOT MLA_STATIC_LLVM)
  target_link_options(mla-opt PRIVATE LINKER:--export-dynamic)
  add_library(mla-plugin INTERFACE)
  target_link_libraries(mla-plugin INTERFACE MLAUpstream)
endif()
