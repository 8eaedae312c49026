# Turns the files of web/ into C sources, which it lists in `assets`.
foreach(asset flamegraph.js flamegraph.css)
  string(MAKE_C_IDENTIFIER ${asset} name)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${CMAKE_SOURCE_DIR}/web/${asset} -DNAME=${name} -DOUTPUT=${name}.c
            -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS web/${asset} cmake/embed.cmake
    VERBATIM)
  list(APPEND assets ${name}.c)
endforeach()
