# The compiler's lit suite. Run it with `lit build/test`.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_executable(mla-check-numbers)
mla_configure(mla-check-numbers Eval/Inputs MLAInterpreter)
