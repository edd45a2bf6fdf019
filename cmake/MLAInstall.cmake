# The install components `runtime`, `simulator` and `compiler`, and a Debian package of each.
include(CMakePackageConfigHelpers)
set(config_dir lib/cmake/mlac)
set(components "")

# Binaries find our libraries wherever the prefix is moved to. Further arguments are other folders.
function(mla_install_binaries component targets)
  set_property(TARGET ${targets} PROPERTY INSTALL_RPATH "$ORIGIN/../lib" ${ARGN})
  install(TARGETS ${targets} EXPORT ${component} COMPONENT ${component} INCLUDES DESTINATION include)
endfunction()

function(mla_export component)
  install(EXPORT ${component} NAMESPACE mlac:: FILE mlac-${component}.cmake
          DESTINATION ${config_dir} COMPONENT ${component})
endfunction()

if(MLA_BUILD_RUNTIME)
  list(APPEND components runtime)
  set_target_properties(mla_runtime PROPERTIES EXPORT_NAME runtime)
  mla_install_binaries(runtime "mla_runtime;mla-run")
  mla_export(runtime)
  install(DIRECTORY include/mla/Runtime include/mla/Simulator DESTINATION include/mla COMPONENT runtime)

  write_basic_package_version_file(mlacConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  configure_file(cmake/mlacConfig.cmake.in mlacConfig.cmake @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/mlacConfig.cmake ${PROJECT_BINARY_DIR}/mlacConfigVersion.cmake
          DESTINATION ${config_dir} COMPONENT runtime)
endif()

if(MLA_BUILD_SIMULATOR)
  list(APPEND components simulator)
  mla_install_binaries(simulator "mla-sim-lib;mla-sim" ${LLVM_LIBRARY_DIR})
endif()

if(MLA_BUILD_COMPILER)
  list(APPEND components compiler)
  get_property(tools GLOBAL PROPERTY MLA_TOOLS)
  mla_install_binaries(compiler "${tools}" ${LLVM_LIBRARY_DIR})

  get_property(libraries GLOBAL PROPERTY MLA_LIBRARIES)
  add_library(mla-compiler INTERFACE)
  set_target_properties(mla-compiler PROPERTIES EXPORT_NAME compiler)
  target_link_libraries(mla-compiler INTERFACE ${libraries})
  set_target_properties(mla-plugin PROPERTIES EXPORT_NAME plugin)
  install(TARGETS mla-compiler mla-plugin MLAUpstream mla-reader mla-safetensors ${libraries}
          EXPORT compiler COMPONENT compiler INCLUDES DESTINATION include)
  mla_export(compiler)

  install(DIRECTORY include/mla DESTINATION include COMPONENT compiler
          REGEX "/mla/(Runtime|Simulator)$" EXCLUDE)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/include/mla DESTINATION include COMPONENT compiler
          FILES_MATCHING PATTERN *.h.inc)
  install(DIRECTORY dialects DESTINATION share/mlac COMPONENT compiler FILES_MATCHING PATTERN *.td)
  install(DIRECTORY docs/ ${PROJECT_BINARY_DIR}/docs/ DESTINATION share/doc/mlac COMPONENT compiler)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_COMPONENTS_ALL ${components})
set(CPACK_PACKAGE_CONTACT "The mlac developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "MLIR compiler for MLA decode attention kernels")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# dpkg-shlibdeps overlooks LLVM, so the packages that need it name it themselves.
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The C library that launches code objects, and mla-run.")
set(CPACK_DEBIAN_SIMULATOR_DESCRIPTION "The gfx950 simulator.")
set(CPACK_DEBIAN_SIMULATOR_PACKAGE_DEPENDS "mlac-runtime (= ${PROJECT_VERSION}), libllvm22")
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "The compiler's tools, libraries and headers.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS
    "mlac-runtime (= ${PROJECT_VERSION}), libllvm22, libmlir-22, libzstd1, zlib1g, rocm-device-libs")
set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS "mlac-simulator, libmlir-22-dev, liblld-22-dev, mlir-22-tools")
include(CPack)
