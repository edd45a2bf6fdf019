mla_tool(mla-opt MLAPipeline)
