# Turns the files of web/ into C sources, which it lists in `assets`.
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS web/*)
foreach(asset flamegraph.js flamegraph.css compat_graph.js viewer/main.js viewer/style.css viewer/body.html)
  string(MAKE_C_IDENTIFIER ${asset} name)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${CMAKE_SOURCE_DIR}/web/${asset} -DNAME=${name} -DOUTPUT=${name}.c
            -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${web_files} cmake/embed.cmake
    VERBATIM)
  list(APPEND assets ${name}.c)
endforeach()
