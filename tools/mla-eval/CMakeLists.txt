mla_tool(mla-eval MLAInterpreter MLAAllDialects)
