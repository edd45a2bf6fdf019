# The compiler's lit suite. Run it with `lit build/test`.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_executable(mla-check-numbers)
mla_configure(mla-check-numbers Eval/Inputs MLAInterpreter)

add_library(mla-example-plugin MODULE)
mla_configure(mla-example-plugin ${PROJECT_SOURCE_DIR}/examples/plugin mla-plugin)
