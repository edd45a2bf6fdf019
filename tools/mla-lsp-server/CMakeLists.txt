mla_tool(mla-lsp-server MLAAllDialects)
