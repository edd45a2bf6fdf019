mla_tool(mla-gen MLAAllDialects)
