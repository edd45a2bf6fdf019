# Run while a wheel is installed: copies the shared libraries that `mla_binaries` need into it,
# other than those that every Linux has.
file(GET_RUNTIME_DEPENDENCIES
     EXECUTABLES ${mla_binaries}
     RESOLVED_DEPENDENCIES_VAR libraries
     CONFLICTING_DEPENDENCIES_PREFIX twice
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|z)\\.so")

# Debian reaches LLVM by two paths.
foreach(name ${twice_FILENAMES})
  list(GET twice_${name} 0 library)
  list(APPEND libraries ${library})
endforeach()

# A wheel holds no links, so each file takes the name by which it is asked for.
foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  file(COPY_FILE ${library} $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/mlac/lib/${name})
endforeach()
