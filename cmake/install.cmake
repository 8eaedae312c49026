# What `cmake --install` and `cpack` put where.
include(CMakePackageConfigHelpers)

install(TARGETS perflame)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY packaging/ DESTINATION lib/systemd/system FILES_MATCHING PATTERN *.service PATTERN *.timer)
install(FILES packaging/perflame.env TYPE DOC)

# Users put this folder on their PATH.
set(scripts ${CMAKE_INSTALL_LIBEXECDIR}/perflame/compat)
file(RELATIVE_PATH scripts_to_program /${scripts} /${CMAKE_INSTALL_BINDIR}/perflame)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/compat ${CMAKE_BINARY_DIR}/installed-compat)
foreach(script stackcollapse-perf.pl flamegraph.pl difffolded.pl)
  file(CREATE_LINK ../perflame ${CMAKE_BINARY_DIR}/compat/${script} SYMBOLIC)
  file(CREATE_LINK ${scripts_to_program} ${CMAKE_BINARY_DIR}/installed-compat/${script} SYMBOLIC)
endforeach()
install(DIRECTORY ${CMAKE_BINARY_DIR}/installed-compat/ DESTINATION ${scripts})

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(
    TARGET perflame POST_BUILD
    COMMAND ${CMAKE_COMMAND} "-DPERFLAME=${CMAKE_CROSSCOMPILING_EMULATOR};$<TARGET_FILE:perflame>" -DFOLDER=share
            -P ${CMAKE_SOURCE_DIR}/cmake/manuals.cmake
    VERBATIM)
  install(DIRECTORY ${CMAKE_BINARY_DIR}/share/ TYPE DATA)
endif()

if(TARGET libperflame)
  set(configuration ${CMAKE_INSTALL_LIBDIR}/cmake/perflame)
  install(TARGETS libperflame EXPORT perflame INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES include/perflame.h TYPE INCLUDE)
  install(EXPORT perflame NAMESPACE perflame:: FILE perflame-config.cmake DESTINATION ${configuration})
  write_basic_package_version_file(perflame-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${CMAKE_BINARY_DIR}/perflame-config-version.cmake DESTINATION ${configuration})
  file(RELATIVE_PATH pc_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
  configure_file(packaging/perflame.pc.in perflame.pc @ONLY)
  install(FILES ${CMAKE_BINARY_DIR}/perflame.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

file(GENERATE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The perflame project")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Records and reads perf.data, and writes flame graphs, Firefox profiles and CTF traces.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_BINARY_DIR}/triggers)
# These are loaded on demand.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "libbabeltrace2-0, libbpf1, libcapstone4, libcurl4, libdebuginfod1, libmicrohttpd12, libncursesw6, libpfm4, libzydis4.0")
include(CPack)
