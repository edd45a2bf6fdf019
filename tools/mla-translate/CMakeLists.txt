mla_tool(mla-translate MLAObject MLAAllDialects)
